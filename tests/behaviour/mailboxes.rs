//! Order, exclusion and storage in an unbounded mailbox.

use crate::prelude::*;

/// Sends `count` numbered messages in a random mix of every kind. Each checks that it is the next from `sender`.
async fn send_numbered(actor: Actor<Vec<usize>>, sender: usize, count: usize, exclusion: Exclusion) {
    let mut random = fastrand::Rng::with_seed(sender as u64);
    for number in 0..count {
        let handler = with!([exclusion], move |next: &mut Vec<usize>| {
            assert_eq!(next[sender], number);
            exclusion.inside(|| next[sender] += 1);
        });
        match random.usize(..200) {
            0 => actor.call(handler).await.unwrap(),
            1 => actor.call_inline(handler).await.unwrap(),
            2..5 => drop(actor.call_async(async move |next| {
                yield_now().await;
                handler(next);
            })),
            5..20 => drop(actor.call(handler)),
            20..30 => actor.try_reserve().unwrap().send(handler).unwrap(),
            other => SendKind::ALL[other % 3].send(&actor, handler),
        }
    }
}

#[test]
fn a_hundred_thousand_messages_of_mixed_kinds_arrive_in_order() {
    with_pool(4, |_| {
        let actor = Actor::new(vec![0]);
        wait(spawn(send_numbered(actor.clone(), 0, 100_000, Exclusion::new())));
        assert_eq!(state_of(&actor), [100_000]);
    });
}

on_every_executor!(messages_from_many_senders_run_once_each_one_at_a_time_in_each_senders_order);
fn messages_from_many_senders_run_once_each_one_at_a_time_in_each_senders_order(stage: &Stage) {
    const EACH: usize = 3_000;
    let (actor, exclusion) = (stage.actor(vec![0; 4]), Exclusion::new());
    let sender = |sender| send_numbered(actor.clone(), sender, EACH, exclusion.clone());
    let tasks = [spawn(sender(0)), stage.spawn(sender(1)), spawn_on(thread_executor("other"), sender(2))];
    block_on(sender(3));
    tasks.into_iter().for_each(wait);
    assert_eq!(state_of(&actor), [EACH; 4]);
    exclusion.assert_kept();
}

on_every_executor!(a_mailbox_is_unbounded_by_default_and_reports_its_depth);
fn a_mailbox_is_unbounded_by_default_and_reports_its_depth(stage: &Stage) {
    let actor = stage.actor(0);
    assert_eq!(actor.mailbox_depth(), 0);
    let release = occupy(&actor);
    assert_eq!(actor.mailbox_depth(), 0, "the running message has started");
    (0..10_000).for_each(|_| actor.send(|n| *n += 1).unwrap());
    assert_eq!(actor.mailbox_depth(), 10_000);
    release.open();
    assert_eq!(state_of(&actor), 10_000);
    assert_eq!(actor.mailbox_depth(), 0);
}

on_every_executor!(the_depth_falls_as_each_message_starts);
fn the_depth_falls_as_each_message_starts(stage: &Stage) {
    let (actor, depths) = (stage.actor(()), Log::new());
    let release = occupy(&actor);
    for _ in 0..3 {
        actor.send(with!([actor, depths], move |_| depths.push(actor.mailbox_depth()))).unwrap();
    }
    release.open();
    assert_eq!(depths.wait_for(3), [2, 1, 0]);
}

/// `SIZE` bytes, at least as aligned as `A`.
#[derive(Clone, Copy)]
struct Payload<A, const SIZE: usize>([A; 0], [u8; SIZE]);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct CacheLine;

#[derive(Clone, Copy)]
#[repr(align(4096))]
struct Page;

/// Sends a payload and has it sent back, and gives a check of the round trip.
fn echo<A: Copy + Send + 'static, const SIZE: usize>(actor: &Actor<usize>, fill: u8) -> Box<dyn FnOnce()> {
    let payload = Payload::<A, SIZE>([], [fill; SIZE]);
    let check = move |payload: Payload<A, SIZE>| assert!(payload.1.iter().all(|&byte| byte == fill));
    actor.send(move |intact| *intact += usize::from({ payload }.1 == [fill; SIZE])).unwrap();
    let reply = actor.call(move |_| payload);
    Box::new(move || check(wait(reply)))
}

on_every_executor!(closures_and_replies_of_any_size_and_alignment_arrive_intact);
fn closures_and_replies_of_any_size_and_alignment_arrive_intact(stage: &Stage) {
    let echoes = [
        echo::<u8, 0>,
        echo::<u8, 1>,
        echo::<u128, 17>,
        echo::<CacheLine, 0>,
        echo::<u8, 250>,
        echo::<CacheLine, 64>,
        echo::<u64, 1_000>,
        echo::<Page, 1>,
        echo::<u8, 40_000>,
    ];
    let actor = stage.actor(0);
    // First into an idle mailbox, then packed together in a busy one.
    echoes.iter().for_each(|echo| echo(&actor, 1)());
    let release = occupy(&actor);
    let checks: Vec<_> = (2..12).flat_map(|fill| echoes.map(|echo| echo(&actor, fill))).collect();
    actor.send(|_| ()).unwrap();
    release.open();
    checks.into_iter().for_each(|check| check());
    assert_eq!(state_of(&actor), 11 * echoes.len());
}

#[test]
fn a_closure_of_a_quarter_megabyte_does_not_overflow_the_stack() {
    in_child_process(|| {
        let (actor, bytes) = (Actor::new(0), [1_u8; 256 << 10]);
        actor.send(move |sum| *sum += std::hint::black_box(&bytes)[0]).unwrap();
        assert_eq!(state_of(&actor), 1);
    });
}
