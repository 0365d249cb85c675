use onstage::Work;

fn on_another_thread(_: impl FnOnce() + Send) {}

fn hook(work: Work<'_>) {
    on_another_thread(move || work.run());
}

fn main() {}
