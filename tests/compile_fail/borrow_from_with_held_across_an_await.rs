use onstage::{Actor, yield_now};

fn main() {
    Actor::new(0).spawn(|isolated| async move {
        let count = isolated.with(|count| count);
        yield_now().await;
        *count += 1;
    });
}
