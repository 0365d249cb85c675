use std::rc::Rc;

use onstage::{Actor, SerialQueue};

fn main() {
    Actor::local(SerialQueue::new(), || Rc::new(0));
}
