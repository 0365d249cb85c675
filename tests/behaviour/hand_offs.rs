//! When a held mailbox runs, and on whose quota. With one worker and no clock, each schedule is exact.

use crate::prelude::SendKind::{Common, Lazy, Tail};
use crate::prelude::*;

/// Runs `script` as the first message of an actor, and gives the first `length` letters logged.
fn schedule(length: usize, script: impl FnOnce(Actor<()>, Log<char>) + Send + 'static) -> String {
    let log = Log::new();
    in_a_handler(with!([log], move || script(Actor::current().unwrap(), log)));
    log.wait_for(length).into_iter().collect()
}

fn send_letters(kind: SendKind, to: &Actor<()>, log: &Log<char>, letters: &str) {
    letters.chars().for_each(|letter| kind.send(to, log.note(letter)));
}

#[test]
fn a_lazy_receiver_runs_in_place_once_the_senders_turn_is_over() {
    with_quota(1, messages(10), |stage| {
        let order = schedule(3, |sender, log| {
            send_letters(Lazy, &Actor::new(()), &log, "x");
            send_letters(Common, &sender, &log, "ss");
        });
        assert_eq!(order, "ssx");
        assert_eq!(stage.handoffs(), (1, 0));
    });
}

#[test]
fn a_lazy_receiver_gets_a_fresh_quota() {
    with_quota(1, messages(4), |_| {
        let order = schedule(7, |sender, log| {
            let receiver = Actor::new(());
            Lazy.send(&receiver, with!([log], move |_| send_letters(Common, &Actor::new(()), &log, "w")));
            send_letters(Lazy, &receiver, &log, "xxxx");
            send_letters(Common, &sender, &log, "ss");
        });
        assert_eq!(order, "ssxxxwx");
    });
}

#[test]
fn work_waiting_in_the_workers_queue_runs_before_a_lazy_receiver() {
    with_quota(1, messages(10), |stage| {
        let order = schedule(2, |_, log| {
            send_letters(Lazy, &Actor::new(()), &log, "x");
            send_letters(Common, &Actor::new(()), &log, "w");
        });
        assert_eq!(order, "wx");
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

#[test]
fn work_waiting_in_the_shared_queue_runs_before_a_lazy_receiver() {
    with_quota(1, messages(10), |stage| {
        let order = schedule(2, |_, log| {
            send_letters(Lazy, &Actor::new(()), &log, "x");
            let waiting = Actor::new(());
            on_another_thread(|| send_letters(Common, &waiting, &log, "w"));
        });
        assert_eq!(order, "wx");
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

#[test]
fn a_tail_receiver_runs_next_ahead_of_queued_work_and_of_the_senders_other_messages() {
    with_quota(1, messages(10), |stage| {
        let order = schedule(4, |sender, log| {
            send_letters(Common, &Actor::new(()), &log, "w");
            send_letters(Common, &sender, &log, "s");
            send_letters(Tail, &Actor::new(()), &log, "x");
            log.push('.');
        });
        assert_eq!(order, ".xws");
        assert_eq!(stage.handoffs(), (0, 1));
    });
}

#[test]
fn a_tail_sender_with_nothing_left_goes_idle_and_can_be_tailed_back() {
    with_quota(1, messages(10), |stage| {
        let order = schedule(2, |sender, log| {
            send_letters(Common, &Actor::new(()), &log, "w");
            Tail.send(&Actor::new(()), move |_| send_letters(Tail, &sender, &log, "s"));
        });
        assert_eq!(order, "sw");
        assert_eq!(stage.handoffs(), (0, 2));
    });
}

#[test]
fn a_tail_receiver_runs_on_the_rest_of_the_senders_quota_or_its_own_if_less() {
    for (own_quota, expected) in [(100, "xxxwxx"), (2, "xxwxxx")] {
        with_quota(1, messages(5), move |_| {
            let order = schedule(6, move |sender, log| {
                send_letters(Common, &Actor::new(()), &log, "w");
                let receiver = Actor::builder().quota(messages(own_quota)).start(());
                Common.send(&sender, move |_| send_letters(Tail, &receiver, &log, "xxxxx"));
            });
            assert_eq!(order, expected);
        });
    }
}

#[test]
fn a_tasks_poll_counts_as_the_senders_message_and_turn() {
    for (kind, expected) in [(Tail, ".xxwx"), (Lazy, ".wxxx")] {
        with_quota(1, messages(3), move |_| {
            let log = Log::new();
            spawn(with!([log], async move {
                send_letters(kind, &Actor::new(()), &log, "xxx");
                send_letters(Common, &Actor::new(()), &log, "w");
                log.push('.');
            }));
            assert_eq!(String::from_iter(log.wait_for(5)), expected);
        });
    }
}

/// Starts an endless Tail rally with a third actor waiting, and counts the hops before that one runs.
fn hops_before_a_waiting_actor_runs(each_hop: fn()) -> usize {
    let (hops, waiting) = (Arc::new(AtomicUsize::new(0)), Actor::new(()));
    let count = in_a_handler(move || {
        let (seen, over) = (Log::new(), Gate::new());
        let look = with!([hops, seen, over], move |_: &mut ()| {
            seen.push(hops.load(SeqCst));
            over.open();
        });
        Common.send(&waiting, look);
        Tail.rally(Actor::new(()), Actor::current().unwrap(), move || {
            each_hop();
            hops.fetch_add(1, SeqCst);
            !over.is_open()
        });
        seen
    });
    count.wait_for(1)[0]
}

#[test]
fn every_message_of_a_tail_chain_counts_against_the_quota() {
    for quota in [1, 2, 8, 100] {
        // The message that starts the rally is the first of the chain.
        with_quota(1, messages(quota), move |_| {
            assert_eq!(hops_before_a_waiting_actor_runs(|| ()), quota as usize - 1)
        });
    }
}

#[test]
fn the_time_of_a_tail_chain_counts_against_the_quota() {
    with_quota(1, Quota::new(0, 5 * MILLISECOND), |_| {
        let hops = hops_before_a_waiting_actor_runs(|| thread::sleep(MILLISECOND));
        assert!(hops <= 5, "{hops} hops");
    });
}

#[test]
fn an_endless_tail_rally_lets_a_third_actor_run_within_the_default_quota() {
    with_pool(1, |_| {
        assert!(hops_before_a_waiting_actor_runs(|| ()) < 1_024);
        assert!(hops_before_a_waiting_actor_runs(|| thread::sleep(MILLISECOND)) <= 10 + 16);
    });
}

#[test]
fn once_the_quota_is_spent_a_tail_is_treated_as_lazy() {
    with_quota(1, messages(4), |stage| {
        Tail.rally_for(9, Actor::new(()), Actor::new(()), || ());
        assert_eq!(stage.handoffs(), (2, 6));
    });
}

#[test]
fn wake_ups_do_not_grow_with_the_hops_of_a_rally() {
    for (kind, hops) in [(Tail, 1_000_000), (Lazy, 100_000)] {
        with_pool(4, move |stage| {
            let start = Instant::now();
            kind.rally_for(hops, Actor::new(()), Actor::new(()), || ());
            let (stats, milliseconds) = (stage.system.stats(), start.elapsed().as_millis() as u64);
            assert!(stats.wakeups <= 8 + milliseconds / 10, "{kind:?}, in {milliseconds} ms: {stats:?}");
            assert!(stats.lazy_handoffs + stats.tail_handoffs > hops as u64 / 2, "{kind:?}: {stats:?}");
        });
    }
}
