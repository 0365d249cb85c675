use std::rc::Rc;
use std::time::Duration;

use onstage::{Actor, Restart};

fn main() {
    Actor::builder().start(Rc::new(0));
    Actor::builder().supervise(Restart::at_most(1, Duration::MAX), || Ok(Rc::new(0)));
}
