//! The worst moments, held still with gates rather than left to a race.

use std::rc::Rc;

use onstage::{Actor, ErrorKind, Exit, Reply, block_on};

use crate::executors::{Fault, Faulty};
use crate::support::{DropCounter, Gate, Log, kind_of, with_pool};

/// Returns once a handler is inside the actor. It stays there until the gate is opened.
fn occupy<T: 'static>(actor: &Actor<T>) -> (Gate, Reply<()>) {
    let (entered, leave) = (Gate::new(), Gate::new());
    let (entering, leaving) = (entered.clone(), leave.clone());
    let reply = actor.call(move |_| {
        entering.open();
        leaving.wait();
    });
    entered.wait();
    (leave, reply)
}

#[test]
fn a_job_that_runs_beside_a_handler_does_not_enter_and_its_message_is_not_lost() {
    with_pool(1, |_| {
        let executor = Faulty::new(Fault::TwoAtOnce);
        let (actor, neighbour, log) = (Actor::on(executor.clone(), ()), Actor::on(executor, ()), Log::new());
        let (leave, _occupant) = occupy(&actor);

        let second = actor.call(log.note("second"));
        // Only one thread is free, so it has run the second job by the time that this returns.
        neighbour.call_blocking(|_| ()).unwrap();
        assert!(log.is_empty());

        leave.open();
        block_on(second).unwrap();
        assert_eq!(log.events(), ["second"]);
    });
}

#[test]
fn jobs_run_in_reverse_leave_each_actors_messages_in_order() {
    with_pool(1, |_| {
        let executor = Faulty::new(Fault::Reverses);
        let (early, late, log) = (Actor::on(executor.clone(), ()), Actor::on(executor, ()), Log::new());
        let (leave, _occupant) = occupy(&early);

        (1..=3).for_each(|number| early.send(log.note(number)).unwrap());
        (4..=6).for_each(|number| late.send(log.note(number)).unwrap());
        leave.open();
        assert_eq!(log.wait_for(6), [4, 5, 6, 1, 2, 3]);
    });
}

#[test]
fn a_lie_about_isolation_does_not_open_an_occupied_actor() {
    with_pool(1, |_| {
        let actor = Actor::on(Faulty::new(Fault::LiesAboutIsolation), 0);
        let (leave, occupant) = occupy(&actor);

        assert!(actor.is_isolated(), "the executor should be lying");
        assert_eq!(kind_of(actor.assume_isolated(|count| *count += 1)), ErrorKind::NotIsolated);

        leave.open();
        block_on(occupant).unwrap();
        assert_eq!(block_on(actor.call(|count| *count)).unwrap(), 0);
    });
}

#[test]
fn state_adopted_on_the_strength_of_a_lie_may_leak_but_never_changes_thread() {
    with_pool(1, |_| {
        let states = DropCounter::new();
        let actor = Actor::adopt(Faulty::new(Fault::LiesAboutIsolation), Rc::new(states.token())).unwrap();

        assert_eq!(kind_of(block_on(actor.call(|_| ()))), ErrorKind::ExecutorMisbehaved);
        let exit = block_on(actor.stopped());
        assert!(matches!(&exit, Exit::Failed(cause) if cause.kind() == ErrorKind::ExecutorMisbehaved), "{exit:?}");

        drop(actor);
        if states.dropped() > 0 {
            assert_eq!(states.wait_for_all(), [std::thread::current().id()]);
        }
    });
}
