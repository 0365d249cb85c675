//! How long a turn lasts, and who gets the worker next.

use std::cell::Cell;

use crate::prelude::*;

/// Fills each actor's mailbox before a lone worker starts on any, and gives the order in which they were served.
fn interleaving(actors: Vec<(char, Actor<()>)>, each: usize) -> String {
    let (log, total) = (Log::new(), actors.len() * each);
    in_a_handler(with!([log], move || {
        for (letter, actor) in actors {
            (0..each).for_each(|_| actor.send(log.note(letter)).unwrap());
        }
    }));
    log.wait_for(total).into_iter().collect()
}

fn two_default_actors() -> Vec<(char, Actor<()>)> {
    vec![('a', Actor::new(())), ('b', Actor::new(()))]
}

/// Queues `quick` instant messages, then slow ones, and counts the slow ones of the turn that reaches them.
fn slow_messages_in_one_turn(quick: usize, each_takes: Duration) -> usize {
    let reply = Log::new();
    in_a_handler(with!([reply], move || {
        let (actor, handled) = (Actor::new(()), Arc::new(AtomicUsize::new(0)));
        (0..quick).for_each(|_| actor.send(|_| ()).unwrap());
        let look = with!([handled], move |_: &mut ()| reply.push(handled.load(SeqCst)));
        actor.send(move |_| Actor::new(()).send(look).unwrap()).unwrap();
        for _ in 0..60 {
            let slow = with!([handled], move |_: &mut ()| {
                thread::sleep(each_takes);
                handled.fetch_add(1, SeqCst);
            });
            actor.send(slow).unwrap();
        }
    }));
    reply.wait_for(1)[0]
}

#[test]
fn a_turn_ends_at_the_message_limit_and_the_mailbox_queues_behind_waiting_work() {
    with_quota(1, messages(3), |_| assert_eq!(interleaving(two_default_actors(), 7), "aaabbbaaabbbab"));
}

#[test]
fn a_turn_handles_at_least_one_message() {
    with_quota(1, Quota::new(0, Duration::from_nanos(1)), |_| {
        assert_eq!(interleaving(two_default_actors(), 3), "ababab")
    });
}

#[test]
fn a_turn_ends_at_whichever_limit_comes_first() {
    with_quota(1, Quota::new(2, Duration::MAX), |_| assert_eq!(interleaving(two_default_actors(), 3), "aabbab"));
    with_quota(1, Quota::new(50, MILLISECOND), |_| assert!(slow_messages_in_one_turn(0, MILLISECOND) <= 1));
}

#[test]
fn a_time_limit_is_kept_to_within_one_message_even_under_a_millisecond() {
    for quick in [0, 5, 70] {
        with_quota(1, Quota::new(0, Duration::from_micros(500)), move |_| {
            let slow = slow_messages_in_one_turn(quick, Duration::from_micros(200));
            assert!(slow <= 3, "{slow} slow messages after {quick} quick ones");
        });
    }
}

#[test]
fn the_default_quota_is_within_1024_messages() {
    with_pool(1, |_| assert!(interleaving(two_default_actors(), 1_100).find('b').unwrap() <= 1_024));
}

#[test]
fn slow_handlers_overrun_the_default_ten_milliseconds_by_at_most_sixteen_messages() {
    for quick in [0, 33, 130] {
        with_pool(1, move |_| {
            let slow = slow_messages_in_one_turn(quick, MILLISECOND);
            assert!(slow <= 10 + 16, "{slow} slow messages after {quick} quick ones");
        });
    }
}

#[test]
fn an_actors_quota_overrides_the_systems() {
    with_quota(1, messages(2), |_| {
        let with_own = |letter, count| (letter, Actor::builder().quota(messages(count)).start(()));
        let actors = vec![with_own('a', 1), ('b', Actor::new(())), with_own('c', 3), with_own('d', 0)];
        assert_eq!(interleaving(actors, 4), "abbcccddddabbcaa");
    });
}

#[test]
fn a_send_from_outside_is_served_within_sixteen_turns_of_a_pool_that_feeds_itself() {
    thread_local!(static TURNS_SINCE_THE_SEND: Cell<usize> = const { Cell::new(0) });
    for (workers, kind) in [1, 2].into_iter().flat_map(|workers| SendKind::ALL.map(|kind| (workers, kind))) {
        with_quota(workers, messages(1), move |_| {
            let (hops, sent) = (Log::new(), Gate::new());
            for _ in 0..workers {
                let hop = with!([hops, sent], move || {
                    TURNS_SINCE_THE_SEND.set(TURNS_SINCE_THE_SEND.get() + usize::from(sent.is_open()));
                    hops.push(());
                    thread::sleep(MILLISECOND);
                    true
                });
                kind.rally(Actor::new(()), Actor::new(()), hop);
            }
            hops.wait_for(5 * workers);
            let turns = Actor::new(()).call(|_| TURNS_SINCE_THE_SEND.get());
            sent.open();
            let turns = wait(turns);
            assert!(turns <= 16, "{turns} turns with {workers} workers and {kind:?} sends");
        });
    }
}

on_every_executor!(an_actor_that_sends_to_itself_for_ever_lets_a_neighbour_a_timer_and_stop_through);
fn an_actor_that_sends_to_itself_for_ever_lets_a_neighbour_a_timer_and_stop_through(stage: &Stage) {
    for kind in SendKind::ALL {
        let (busy, fired) = (stage.actor(()), Log::new());
        kind.rally(busy.clone(), busy.clone(), || true);
        assert_eq!(state_of(&stage.actor(7)), 7);
        busy.send_after(MILLISECOND, fired.note(()));
        fired.wait_for(1);
        busy.stop();
        assert!(matches!(block_on(busy.stopped()), Exit::Stopped));
    }
}
