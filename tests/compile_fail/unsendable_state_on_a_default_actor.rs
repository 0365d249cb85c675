use std::rc::Rc;

use onstage::Actor;

fn main() {
    Actor::new(Rc::new(0));
}
