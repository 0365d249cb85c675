use onstage::Work;

fn hook(work: Work<'_>) {
    work.run();
    work.run();
}

fn main() {}
