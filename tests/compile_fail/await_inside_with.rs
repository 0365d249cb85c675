use onstage::{Actor, yield_now};

fn main() {
    Actor::new(0).spawn(|isolated| async move {
        let update = isolated.with(|count| async move {
            yield_now().await;
            *count += 1;
        });
        update.await;
    });
}
