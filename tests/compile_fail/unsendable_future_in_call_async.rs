use std::rc::Rc;

use onstage::{Actor, yield_now};

fn main() {
    let _ = Actor::new(0).call_async(async |count: &mut i32| {
        let step = Rc::new(1);
        yield_now().await;
        *count += *step;
    });
}
