//! The lock, the reply cell, the signal of `block_on` and the tally of unfinished jobs.

use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use super::harness::{Journal, Witness, check, check_system, race};
use crate::mailbox::queue::Fate;
use crate::mailbox::reply::channel;
use crate::sync::{AtomicBool, Lock, park};
use crate::system::SystemRef;
use crate::{Actor, ErrorKind, block_on};

#[test]
fn lock_admits_one_thread_at_a_time() {
    check(3, || {
        let count = Lock::new(0);
        let increment = || *count.lock() += 1;
        race(increment, || race(increment, increment));
        assert_eq!(*count.lock(), 3);
    });
}

#[test]
fn waiting_until_a_lock_is_free_sees_what_its_holder_did() {
    check(4, || {
        let (lock, journal) = (Lock::new(()), Journal::new());
        let guard = lock.lock();
        let wait = || {
            lock.wait_until_free();
            assert_eq!(journal.events(), ["held"]);
        };
        race(wait, || {
            journal.note("held");
            drop(guard);
        });
    });
}

#[test]
fn answer_wakes_the_latest_waker() {
    check(4, || {
        let (replier, mut receiver) = channel();
        let wait = || match receiver.poll(Waker::noop()) {
            Poll::Ready(answer) => answer,
            Poll::Pending => block_on(poll_fn(|cx| receiver.poll(cx.waker()))),
        };
        let (answer, fate) = race(wait, || replier.answer(Ok(7)));
        assert_eq!(answer.unwrap(), 7);
        assert!(fate == Fate::Told);
    });
}

#[test]
fn answer_that_races_the_receivers_drop_is_dropped_once() {
    check(4, || {
        let ((replier, mut receiver), (answer, journal)) = (channel(), Witness::new());
        let give_up = move || drop(receiver.poll(Waker::noop()));
        _ = race(give_up, || replier.answer(Ok(answer)));
        assert_eq!(journal.events(), ["dropped"]);
    });
}

#[test]
fn dropped_replier_wakes_the_receiver_with_an_error() {
    check(4, || {
        let (replier, mut receiver) = channel::<()>();
        let (answer, ()) = race(|| block_on(poll_fn(|cx| receiver.poll(cx.waker()))), || drop(replier));
        assert_eq!(answer.unwrap_err().kind(), ErrorKind::Stopped);
    });
}

/// Blocks on a future that another thread completes. Only the wake orders the two.
fn block_until_woken(in_first_poll: fn()) {
    let done = std::sync::Arc::new(AtomicBool::new(false));
    let mut waking = None;
    block_on(poll_fn(|cx| {
        if waking.is_none() {
            let (done, waker) = (done.clone(), cx.waker().clone());
            waking = Some(loom::thread::spawn(move || {
                // The last wake may find the flag still raised by this one.
                waker.wake_by_ref();
                done.store(true, Relaxed);
                waker.wake();
            }));
            in_first_poll();
        }
        if done.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    }));
    waking.unwrap().join().unwrap();
}

#[test]
fn block_on_sees_what_came_before_a_wake() {
    check(4, || block_until_woken(|| {}));
}

#[test]
fn block_on_survives_a_future_that_uses_up_the_unpark() {
    check(4, || block_until_woken(park));
}

#[test]
fn tally_is_not_quiet_while_one_job_leads_to_another() {
    check_system(3, |jobs| {
        let (system, journal) = (SystemRef::current(), Journal::new());
        let (first, second) = (Actor::new(()), Actor::new(journal.clone()));
        let next = second.clone();
        first.send(move |()| next.send(|journal| journal.note("second")).unwrap()).unwrap();
        let look = || match system.unfinished_jobs.read() {
            (begun, 0) => assert_eq!((begun, journal.events()), (2, vec!["second"])),
            (begun, unfinished) => assert!(unfinished <= begun),
        };
        race(look, || jobs.run_all());
        assert_eq!(system.unfinished_jobs.read(), (2, 0));
    });
}
