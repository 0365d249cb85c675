//! The simulation, and the checks for executors.
#![cfg(feature = "testing")]

#[macro_use]
#[path = "../support/mod.rs"]
mod support;

#[path = "../faulty/executors.rs"]
mod faulty;

mod checks;
mod failures;
mod order;
mod time;

use onstage::testing::{Failure, Simulation};

/// Fails if any of a few dozen orders does, or hangs.
fn in_many_orders(test: impl AsyncFnMut() + Send + 'static) {
    support::watchdog(|| Simulation::new().try_explore(0..50, test)).unwrap();
}

fn failure_of(simulation: Simulation, test: impl AsyncFnMut() + Send + 'static) -> Failure {
    support::watchdog(move || simulation.try_explore(0..50, test)).unwrap_err()
}

#[track_caller]
fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from {text:?}");
    }
}
