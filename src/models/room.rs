//! The places of a bounded mailbox, which the reader frees without the lock.

use super::harness::{bounded_actor, check_system, note, race, ready};
use crate::ErrorKind;

#[test]
fn call_joins_the_line_as_the_reader_frees_a_place() {
    check_system(3, |jobs| {
        let (actor, journal) = bounded_actor();
        actor.send(note("first")).unwrap();
        let (reply, _) = race(|| actor.call(note("second")), || jobs.run_one());
        jobs.run_all();
        ready(reply).unwrap();
        assert_eq!(journal.events(), ["first", "second"]);
    });
}

#[test]
fn reserve_joins_the_line_as_the_reader_frees_a_place() {
    check_system(3, |jobs| {
        let (actor, _) = bounded_actor();
        actor.send(note("first")).unwrap();
        let (reserved, _) = race(|| actor.reserve(), || jobs.run_one());
        let _only_place = ready(reserved).unwrap();
        assert_eq!(actor.try_reserve().unwrap_err().kind(), ErrorKind::Full);
    });
}

#[test]
fn second_waiter_joins_as_the_first_is_admitted() {
    check_system(3, |jobs| {
        let (actor, journal) = bounded_actor();
        actor.send(note("first")).unwrap();
        let second = actor.call(note("second"));
        let (third, _) = race(|| actor.call(note("third")), || jobs.run_one());
        jobs.run_all();
        ready(second).and(ready(third)).unwrap();
        assert_eq!(journal.events(), ["first", "second", "third"]);
    });
}

#[test]
fn waiter_that_leaves_as_it_is_admitted_passes_its_place_on() {
    check_system(3, |jobs| {
        let (actor, _) = bounded_actor();
        actor.send(note("first")).unwrap();
        let (leaves, stays) = (actor.reserve(), actor.reserve());
        race(|| drop(leaves), || jobs.run_one());
        let _only_place = ready(stays).unwrap();
        assert_eq!(actor.try_reserve().unwrap_err().kind(), ErrorKind::Full);
    });
}
