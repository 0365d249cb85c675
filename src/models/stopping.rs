//! Whatever races an actor's end is either handled or refused, and its sender learns which.

use super::harness::{Journal, bounded_actor, check_system, default_actor, note, race, ready, serial_actor};
use crate::{Error, ErrorKind};

#[track_caller]
fn assert_handled_or_refused(outcome: Result<(), Error>, journal: &Journal) {
    match outcome.map_err(|error| error.kind()) {
        Ok(()) => assert_eq!(journal.events(), ["handled", "dropped"]),
        Err(kind) => assert_eq!((kind, journal.events()), (ErrorKind::Stopped, vec!["dropped"])),
    }
}

#[test]
fn send_races_a_stop() {
    for serial in [false, true] {
        check_system(3, move |jobs| {
            let (actor, journal) = if serial { serial_actor(jobs.clone()) } else { default_actor() };
            let (sent, ()) = race(|| actor.send(note("handled")), || jobs.run_after(|| actor.stop()));
            jobs.run_all();
            assert_handled_or_refused(sent, &journal);
        });
    }
}

#[test]
fn call_races_a_stop() {
    check_system(3, |jobs| {
        let (actor, journal) = default_actor();
        let (reply, ()) = race(|| actor.call(note("handled")), || jobs.run_after(|| actor.stop()));
        jobs.run_all();
        assert_handled_or_refused(ready(reply), &journal);
    });
}

#[test]
fn call_races_a_kill() {
    check_system(3, |jobs| {
        let (actor, journal) = default_actor();
        // With a turn under way, the call goes to the inbox.
        actor.send(|_| {}).unwrap();
        let call = || jobs.run_after(|| actor.call(note("handled")));
        let (reply, ()) = race(call, || jobs.run_after(|| actor.kill()));
        assert_handled_or_refused(ready(reply), &journal);
    });
}

#[test]
fn reserve_on_a_full_mailbox_races_a_stop() {
    check_system(3, |jobs| {
        let (actor, journal) = bounded_actor();
        let _only_place = actor.try_reserve().unwrap();
        let (reserved, ()) = race(|| actor.reserve(), || jobs.run_after(|| actor.stop()));
        assert_eq!(ready(reserved).unwrap_err().kind(), ErrorKind::Stopped);
        assert_eq!(journal.events(), ["dropped"]);
    });
}

#[test]
fn room_for_a_waiting_call_races_a_stop() {
    check_system(3, |jobs| {
        let (actor, journal) = bounded_actor();
        let only_place = actor.try_reserve().unwrap();
        let reply = actor.call(note("handled"));
        race(|| drop(only_place), || jobs.run_after(|| actor.stop()));
        jobs.run_all();
        assert_handled_or_refused(ready(reply), &journal);
    });
}
