use std::rc::Rc;

use onstage::{Actor, main_executor};

fn main() {
    let actor = Actor::local(main_executor(), || Rc::new(0));
    let _ = actor.call(|shared| shared.clone());
}
