//! A task lists itself the first time that it waits, and whatever ends it must not slip through that moment.
//!
//! Only the first poll is raced. Later ones are ordered after a wake by `async-task`, which loom cannot see.

use std::future::pending;

use super::harness::{Journal, Witness, check, check_system, manual_system, race, ready};
use crate::system::SystemRef;
use crate::task::{Launch, Scope};
use crate::{ErrorKind, JoinHandle, spawn};

async fn wait_for_ever(_local: Witness) {
    pending().await
}

#[track_caller]
fn assert_cancelled(task: JoinHandle<()>, journal: &Journal) {
    assert_eq!(ready(task).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(journal.events(), ["dropped"]);
}

#[test]
fn cancel_races_the_first_poll() {
    check_system(4, |jobs| {
        let (local, journal) = Witness::new();
        let task = spawn(wait_for_ever(local));
        race(|| jobs.run_one(), || task.cancel());
        jobs.run_all();
        assert_cancelled(task, &journal);
    });
}

#[test]
fn scopes_cancel_races_the_first_poll() {
    check_system(4, |jobs| {
        let ((local, journal), scope) = (Witness::new(), Scope::new());
        let mut launch = Launch::new(SystemRef::current());
        launch.scope = Some(scope.clone());
        let task = launch.spawn(wait_for_ever(local));
        race(|| jobs.run_one(), || scope.cancel());
        jobs.run_all();
        assert_cancelled(task, &journal);
    });
}

#[test]
fn shutdown_races_the_first_poll() {
    check(4, || {
        let ((local, journal), (jobs, system)) = (Witness::new(), manual_system());
        let task = system.spawn(wait_for_ever(local));
        race(|| jobs.run_one(), || drop(system));
        jobs.run_all();
        assert_cancelled(task, &journal);
    });
}
