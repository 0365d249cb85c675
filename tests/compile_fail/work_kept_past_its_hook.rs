use onstage::Work;

fn hook(work: Work<'_>) -> Box<dyn FnOnce()> {
    Box::new(move || work.run())
}

fn main() {}
