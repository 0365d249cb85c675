//! The flags around a run loop's channel. `run_until` blocks inside that channel, where loom cannot follow.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Release};
use std::time::Duration;

use super::harness::{check_system, note, race, ready, serial_actor};
use crate::sync::AtomicBool;
use crate::{ErrorKind, RunLoop};

#[test]
fn job_that_run_pending_misses_asks_for_a_wake() {
    check_system(3, |_| {
        let (run_loop, asked) = (RunLoop::new(), Arc::new(AtomicBool::new(false)));
        let ask = asked.clone();
        run_loop.on_wake(move || _ = ask.swap(true, Release));
        let event_loop = || {
            while asked.swap(false, AcqRel) {
                run_loop.run_pending(Duration::MAX);
            }
        };
        let (actor, journal) = serial_actor(run_loop.clone());
        actor.send(note("first")).unwrap();
        race(event_loop, || actor.send(note("second")).unwrap());
        event_loop();
        assert_eq!(journal.events(), ["first", "second"]);
        drop(actor);
        event_loop();
    });
}

#[test]
fn push_races_a_close() {
    check_system(3, |_| {
        let run_loop = RunLoop::new();
        let (actor, journal) = serial_actor(run_loop.clone());
        let ((), reply) = race(|| run_loop.close(), || actor.call(note("handled")));
        assert_eq!(ready(reply).unwrap_err().kind(), ErrorKind::ExecutorGone);
        assert_eq!(journal.events(), ["dropped"]);
    });
}
