//! What the three kinds of send do with the mailbox that they wake: queue it, or hold it in the worker's slot.

use crate::prelude::SendKind::{Common, Lazy, Tail};
use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Queued,
    Held,
}
use Fate::{Held, Queued};

/// A message that says when it has run.
fn send_flag(kind: SendKind, to: &Actor<()>) -> Gate {
    let ran = Gate::new();
    kind.send(to, with!([ran], move |_| ran.open()));
    ran
}

/// From a handler on a pool of two, gives the other worker every chance to take what it can reach.
fn let_the_other_worker_look() {
    (0..3).for_each(|_| send_flag(Common, &Actor::new(())).wait());
}

/// One handler makes `sends`, each to a fresh actor, and blocks. Only what it queued can run meanwhile.
fn check_slot(sends: &'static [(SendKind, Fate)], lazy_and_tail_handoffs: (u64, u64)) {
    with_quota(2, messages(100), move |stage| {
        let flags = in_a_handler(move || {
            let flags: Vec<_> = sends.iter().map(|&(kind, fate)| (send_flag(kind, &Actor::new(())), fate)).collect();
            flags.iter().filter(|(_, fate)| *fate == Queued).for_each(|(ran, _)| ran.wait());
            let_the_other_worker_look();
            assert!(flags.iter().all(|(ran, fate)| ran.is_open() == (*fate == Queued)), "{sends:?}");
            flags
        });
        flags.iter().for_each(|(ran, _)| ran.wait());
        assert_eq!(stage.handoffs(), lazy_and_tail_handoffs, "{sends:?}");
    });
}

#[test]
fn with_an_empty_slot_lazy_and_tail_hold_the_receiver_and_send_queues_it() {
    check_slot(&[(Common, Queued)], (0, 0));
    check_slot(&[(Lazy, Held)], (1, 0));
    check_slot(&[(Tail, Held)], (0, 1));
}

#[test]
fn a_lazy_hold_gives_way_to_a_later_lazy_or_tail() {
    check_slot(&[(Lazy, Held), (Common, Queued)], (1, 0));
    check_slot(&[(Lazy, Queued), (Lazy, Held)], (1, 0));
    check_slot(&[(Lazy, Queued), (Tail, Held)], (0, 1));
}

#[test]
fn a_tail_hold_gives_way_to_nothing() {
    check_slot(&[(Tail, Held), (Common, Queued)], (0, 1));
    check_slot(&[(Tail, Held), (Lazy, Queued)], (0, 1));
    check_slot(&[(Tail, Held), (Tail, Queued)], (0, 1));
}

#[test]
fn to_a_held_mailbox_every_kind_only_appends() {
    with_pool(2, |stage| {
        let flags = in_a_handler(|| {
            let receiver = Actor::new(());
            let flags = [Lazy, Common, Tail, Lazy].map(|kind| send_flag(kind, &receiver));
            let_the_other_worker_look();
            assert_eq!(receiver.mailbox_depth(), 4);
            flags
        });
        flags.iter().for_each(Gate::wait);
        assert_eq!(stage.handoffs(), (1, 0));
    });
}

#[test]
fn to_a_queued_mailbox_every_kind_only_appends() {
    with_pool(1, |stage| {
        let log = Log::new();
        in_a_handler(with!([log], move || {
            Actor::new(()).send(log.note(None)).unwrap();
            let receiver = Actor::new(());
            SendKind::ALL.into_iter().for_each(|kind| kind.send(&receiver, log.note(Some(kind))));
        }));
        assert_eq!(log.wait_for(4), [None, Some(Common), Some(Lazy), Some(Tail)]);
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

#[test]
fn to_a_running_mailbox_every_kind_only_appends() {
    with_pool(2, |stage| {
        let receiver = Actor::new(());
        let release = occupy(&receiver);
        in_a_handler(move || {
            let flags = [Tail, Lazy, Common].map(|kind| send_flag(kind, &receiver));
            release.open();
            flags.iter().for_each(Gate::wait);
        });
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

#[test]
fn to_the_senders_own_mailbox_every_kind_only_appends() {
    with_quota(1, messages(100), |stage| {
        let log = Log::new();
        in_a_handler(with!([log], move || {
            Actor::new(()).send(log.note(None)).unwrap();
            let myself = Actor::<()>::current().unwrap();
            [Tail, Lazy, Common].into_iter().for_each(|kind| kind.send(&myself, log.note(Some(kind))));
        }));
        assert_eq!(log.wait_for(4), [Some(Tail), Some(Lazy), Some(Common), None]);
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

/// Would hang if either kind held its receiver.
fn send_both_kinds_and_block(make_receiver: impl Fn() -> Actor<()>) {
    [Lazy, Tail].into_iter().for_each(|kind| send_flag(kind, &make_receiver()).wait());
}

#[test]
fn off_the_pool_every_kind_acts_as_send() {
    with_pool(1, |stage| {
        let send = || send_both_kinds_and_block(|| Actor::new(()));
        send();
        wait(spawn_blocking(send));
        wait(Actor::on(thread_executor("own"), ()).call(move |_| send()));
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

#[test]
fn to_another_executor_every_kind_acts_as_send() {
    with_pool(2, |stage| {
        let other = Arc::new(Stage::new(Kind::Pool(1)));
        in_a_handler(with!([other], move || {
            send_both_kinds_and_block(|| Actor::on(thread_executor("own"), ()));
            send_both_kinds_and_block(|| Actor::on(SerialQueue::new(), ()));
            send_both_kinds_and_block(|| other.actor(()));
        }));
        assert_eq!([stage.handoffs(), other.handoffs()], [(0, 0); 2]);
    });
}

#[test]
fn from_an_executor_that_borrows_a_worker_every_kind_acts_as_send() {
    with_pool(2, |stage| {
        let borrowers: [Arc<dyn SerialExecutor>; 2] =
            [SerialQueue::new(), Scripted::forwarding(global_executor(), |work| work.run())];
        for borrower in borrowers {
            wait(Actor::on(borrower, ()).call(|_| send_both_kinds_and_block(|| Actor::new(()))));
        }
        assert_eq!(stage.handoffs(), (0, 0));
    });
}

/// Repeats `scenario` on a pool of two, to meet the other worker while it searches, dozes off and sleeps.
fn whatever_the_other_worker_is_doing(scenario: fn()) {
    with_pool(2, move |_| {
        for pause in (0..100).map(|round| Duration::from_micros(round * round / 10)) {
            thread::sleep(pause);
            scenario();
        }
    });
}

#[test]
fn a_send_is_not_stranded_when_its_sender_blocks() {
    whatever_the_other_worker_is_doing(|| in_a_handler(|| send_flag(Common, &Actor::new(())).wait()));
}

#[test]
fn a_send_is_not_stranded_after_a_flood_of_jobs_too_small_to_steal() {
    with_pool(4, |_| {
        in_a_handler(|| {
            let small: Vec<_> = (0..1_000).map(|_| Actor::new(())).collect();
            for _ in 0..20 {
                small.iter().cycle().take(5_000).for_each(|actor| actor.send(|_| ()).unwrap());
                send_flag(SendKind::Common, &Actor::new(())).wait();
            }
        });
    });
}

#[test]
fn a_call_or_a_spawn_is_not_stranded_when_its_sender_blocks() {
    whatever_the_other_worker_is_doing(|| {
        let blocking_task = spawn(async {
            futures_lite::future::block_on(Actor::new(()).call(|_| ())).unwrap();
            futures_lite::future::block_on(spawn(async {})).unwrap();
        });
        wait(blocking_task);
    });
}

#[test]
fn a_reply_is_not_stranded_when_the_replying_actor_blocks() {
    whatever_the_other_worker_is_doing(|| {
        wait(spawn(async {
            let (actor, resumed) = (Actor::new(()), Gate::new());
            let reply = actor.call(|_| ());
            actor.send(with!([resumed], move |_| resumed.wait())).unwrap();
            reply.await.unwrap();
            resumed.open();
        }));
    });
}

#[test]
fn a_wake_is_not_stranded_when_the_waker_blocks() {
    whatever_the_other_worker_is_doing(|| {
        let wake = Gate::new();
        let task = spawn(wake.opened());
        wake.wait_for_a_waiter();
        in_a_handler(move || {
            wake.open();
            futures_lite::future::block_on(task).unwrap();
        });
    });
}

#[test]
fn any_worker_can_take_queued_work() {
    const WORKERS: usize = 8;
    with_pool(WORKERS, |stage| {
        let arrivals = Log::new();
        in_a_handler(with!([arrivals], move || {
            for _ in 0..WORKERS {
                let meet = with!([arrivals], move |_: &mut ()| {
                    arrivals.push(());
                    arrivals.wait_for(WORKERS);
                });
                Actor::new(()).send(meet).unwrap();
            }
        }));
        arrivals.wait_for(WORKERS);
        assert!(stage.system.stats().steals > 0);
    });
}

on_every_executor!(an_enqueue_that_races_a_thread_going_to_sleep_is_not_lost);
fn an_enqueue_that_races_a_thread_going_to_sleep_is_not_lost(stage: &Stage) {
    let (actor, mut random) = (stage.actor(0), fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let resume = Instant::now() + Duration::from_micros(random.u64(..150));
        while Instant::now() < resume {}
        wait(actor.call(|n| *n += 1));
    }
    assert_eq!(state_of(&actor), 300);
}

on_every_executor!(a_chain_of_sends_keeps_the_stack_flat);
fn a_chain_of_sends_keeps_the_stack_flat(stage: &Stage) {
    for kind in SendKind::ALL {
        let unlimited = || stage.builder().quota(messages(u32::MAX)).start(());
        let gauge = StackGauge::new();
        kind.rally_for(5_000, unlimited(), unlimited(), move || gauge.assert_flat());
    }
}

#[test]
fn a_held_mailbox_survives_its_senders_end() {
    with_pool(1, |_| {
        let endings: [fn(&Actor<()>); 3] = [Actor::stop, Actor::kill, |_| panic!("after the send")];
        for (kind, end) in [Lazy, Tail].into_iter().flat_map(|kind| endings.map(|end| (kind, end))) {
            let (sender, log) = (Actor::new(()), Log::new());
            let last_message = with!([sender, log], move |_: &mut ()| {
                kind.send(&Actor::new(()), log.note("from an actor"));
                end(&sender);
            });
            sender.send(last_message).unwrap();
            log.wait_for(1);
            spawn(with!([log], async move {
                kind.send(&Actor::new(()), log.note("from a task"));
                end(&sender);
            }));
            assert_eq!(log.wait_for(2), ["from an actor", "from a task"]);
        }
    });
}
