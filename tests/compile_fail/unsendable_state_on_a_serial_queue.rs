use std::rc::Rc;

use onstage::{Actor, SerialQueue};

fn main() {
    Actor::on(SerialQueue::new(), Rc::new(0));
}
