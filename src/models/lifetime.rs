//! An actor's memory is freed once, after its last use. The harness checks that it is freed at all.

use std::sync::Arc;

use super::harness::{check_system, default_actor, note, race, serial_actor};
use crate::cell::Beacon;
use crate::schedule::context;
use crate::system::SystemRef;
use crate::{Actor, Exit, block_on};

#[test]
fn last_handles_drop_races_a_turn() {
    for serial in [false, true] {
        check_system(4, move |jobs| {
            let (actor, journal) = if serial { serial_actor(jobs.clone()) } else { default_actor() };
            actor.send(note("handled")).unwrap();
            race(|| jobs.run_all(), || jobs.run_after(|| drop(actor)));
            assert_eq!(journal.events(), ["handled", "dropped"]);
        });
    }
}

#[test]
fn last_handles_drop_races_an_upgrade() {
    for serial in [false, true] {
        check_system(3, move |jobs| {
            let (actor, journal) = if serial { serial_actor(jobs.clone()) } else { default_actor() };
            let weak = actor.downgrade();
            let upgrade_and_send = || weak.upgrade().map(|actor| actor.send(note("handled")).unwrap());
            let (sent, ()) = race(upgrade_and_send, || jobs.run_after(|| drop(actor)));
            jobs.run_all();
            assert_eq!(journal.events(), if sent.is_some() { &["handled", "dropped"][..] } else { &["dropped"] });
            assert!(weak.upgrade().is_none());
        });
    }
}

#[test]
fn watcher_is_told_after_the_state_is_dropped() {
    check_system(3, |_| {
        let (actor, journal) = default_actor();
        let stopped = actor.stopped();
        let watch = || {
            assert!(matches!(block_on(stopped), Exit::Stopped));
            assert_eq!(journal.events(), ["dropped"]);
        };
        race(watch, || drop(actor));
    });
}

#[test]
fn inspector_races_the_free() {
    check_system(3, |jobs| {
        let (system, beacon, actor) = (SystemRef::current(), Arc::new(Beacon::new()), Actor::new(()));
        let (id, workers_beacon) = (actor.id(), beacon.clone());
        let show = move |_: &mut ()| context::current().actors.top(|reader| drop(workers_beacon.show(reader.unwrap())));
        actor.send(show).unwrap();
        drop(actor);
        let inspect = || {
            if let Some(seen) = beacon.inspect(&system) {
                assert_eq!(seen.id(), id);
                assert_eq!(seen.depth(), 0);
            }
        };
        race(inspect, || jobs.run_one());
    });
}
