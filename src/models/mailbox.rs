//! Who owns a mailbox: senders, turns, tickets and async methods.

use std::future::{pending, poll_fn};

use super::harness::{check_system, default_actor, note, race, ready, serial_actor};
use crate::ErrorKind;
use crate::mailbox::reply::channel;

#[test]
fn two_senders_race_a_turns_release() {
    check_system(2, |jobs| {
        let (actor, journal) = default_actor();
        let send = |event| actor.send(note(event)).unwrap();
        send("first");
        race(|| jobs.run_one(), || race(|| send("left"), || send("right")));
        jobs.run_all();
        let events = journal.events();
        assert!(matches!(events[..], ["first", "left", "right"] | ["first", "right", "left"]), "{events:?}");
    });
}

#[test]
fn mailbox_keeps_its_order_as_it_moves_between_threads() {
    check_system(3, |jobs| {
        let (actor, journal) = default_actor();
        actor.send(note("first")).unwrap();
        let send_and_run = || {
            actor.send(note("second")).unwrap();
            actor.send(note("third")).unwrap();
            jobs.run_all();
        };
        race(send_and_run, || jobs.run_all());
        assert_eq!(journal.events(), ["first", "second", "third"]);
    });
}

#[test]
fn two_tickets_run_at_once() {
    check_system(3, |jobs| {
        let (actor, journal) = serial_actor(jobs.clone());
        actor.send(note("first")).unwrap();
        actor.send(note("second")).unwrap();
        race(|| jobs.run_all(), || jobs.run_all());
        assert_eq!(journal.events(), ["first", "second"]);
    });
}

#[test]
fn tickets_of_two_senders_arrive_in_either_order() {
    check_system(2, |jobs| {
        let (actor, journal) = serial_actor(jobs.clone());
        let send_and_run = || jobs.run_after(|| actor.send(note("handled")).unwrap());
        race(send_and_run, send_and_run);
        assert_eq!(journal.events(), ["handled", "handled"]);
    });
}

#[test]
fn wake_races_a_methods_suspension() {
    for serial in [false, true] {
        check_system(2, move |jobs| {
            let (actor, journal) = if serial { serial_actor(jobs.clone()) } else { default_actor() };
            let (replier, mut receiver) = channel();
            let reply = actor.call_async(async move |state| {
                let event = poll_fn(|cx| receiver.poll(cx.waker())).await;
                note(event.unwrap())(state);
            });
            actor.send(note("next")).unwrap();
            race(|| jobs.run_all(), || jobs.run_after(|| _ = replier.answer(Ok("resumed"))));
            ready(reply).unwrap();
            assert_eq!(journal.events(), ["resumed", "next"]);
        });
    }
}

#[test]
fn kill_races_a_methods_suspension() {
    check_system(3, |jobs| {
        let (actor, journal) = default_actor();
        let reply = actor.call_async(async |_| pending::<()>().await);
        race(|| jobs.run_one(), || actor.kill());
        jobs.run_all();
        assert_eq!(ready(reply).unwrap_err().kind(), ErrorKind::Stopped);
        assert_eq!(journal.events(), ["dropped"]);
    });
}
