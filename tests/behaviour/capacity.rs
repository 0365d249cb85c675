//! Bounded mailboxes.

use crate::prelude::*;

/// An actor that is busy until the gate opens, and whose one place is taken by a message that logs 0.
fn full_actor(stage: &Stage) -> (Actor<Vec<u32>>, Gate) {
    let actor = stage.builder().name("narrow").capacity(1).start(Vec::new());
    let release = occupy(&actor);
    actor.send(push(0)).unwrap();
    (actor, release)
}

fn push(number: u32) -> impl FnOnce(&mut Vec<u32>) + Send {
    move |numbers| numbers.push(number)
}

/// A `reserve` that has joined the wait for room.
fn waiting_reserve<T: 'static>(actor: &Actor<T>) -> impl Future<Output = Result<Permit<T>, Error>> + Unpin + use<T> {
    let mut reserve = Box::pin(actor.reserve());
    assert!(poll_once(&mut reserve).is_pending());
    reserve
}

on_every_executor!(sends_fail_with_full_once_capacity_messages_wait);
fn sends_fail_with_full_once_capacity_messages_wait(stage: &Stage) {
    let actor = stage.builder().name("narrow").capacity(3).start(Vec::new());
    let release = occupy(&actor);
    (1..=3).for_each(|number| actor.send(push(number)).unwrap());
    for kind in SendKind::ALL {
        assert_eq!(kind_of(kind.try_send(&actor, push(9))), ErrorKind::Full);
    }
    assert_eq!(kind_of(actor.try_reserve()), ErrorKind::Full);
    assert_mentions(actor.send(push(9)).unwrap_err(), &["narrow", "full"]);
    release.open();
    assert_eq!(state_of(&actor), [1, 2, 3]);
    assert!(stage.dead_letters.is_empty(), "a refused message is no dead letter");
}

on_every_executor!(calls_and_reserves_get_room_first_come_first_served);
fn calls_and_reserves_get_room_first_come_first_served(stage: &Stage) {
    let (actor, release) = full_actor(stage);
    let first = actor.call(push(1));
    let second = actor.call_async(async |numbers| numbers.push(2));
    let third = waiting_reserve(&actor);
    let mut fourth = Box::pin(actor.call_inline(push(4)));
    assert!(poll_once(&mut fourth).is_pending());
    let fifth = actor.to_ref(|numbers, number| numbers.push(number)).call(5);
    release.open();
    // The calls take their turns without being polled.
    let permit = wait(third);
    assert_eq!(kind_of(actor.send(push(9))), ErrorKind::Full);
    wait(permit.call(push(3)));
    wait(fourth);
    [fifth, second, first].into_iter().for_each(wait);
    assert_eq!(state_of(&actor), [0, 1, 2, 3, 4, 5]);
}

on_every_executor!(a_permit_holds_its_room_until_it_is_used_or_dropped);
fn a_permit_holds_its_room_until_it_is_used_or_dropped(stage: &Stage) {
    let actor = stage.builder().capacity(1).start(Vec::new());
    let unused = actor.try_reserve().unwrap();
    assert_eq!(kind_of(actor.send(push(9))), ErrorKind::Full);
    let next = waiting_reserve(&actor);
    drop(unused);
    wait(next).send(push(1)).unwrap();
    assert_eq!(state_of(&actor), [1]);
}

on_every_executor!(dropping_a_future_that_waits_for_room_withdraws_it);
fn dropping_a_future_that_waits_for_room_withdraws_it(stage: &Stage) {
    let ((actor, release), drops) = (full_actor(stage), DropCounter::new());
    let token = drops.token();
    let withdrawn = (actor.call(move |numbers| (numbers.push(9), token)), waiting_reserve(&actor));
    let kept = actor.call(push(1));
    drop(withdrawn);
    drops.wait_for_all();
    release.open();
    wait(kept);
    assert_eq!(state_of(&actor), [0, 1]);
}

on_every_executor!(a_reserve_dropped_just_after_it_was_given_room_passes_the_room_on);
fn a_reserve_dropped_just_after_it_was_given_room_passes_the_room_on(stage: &Stage) {
    let (actor, release) = full_actor(stage);
    let (mut first, mut second) = (Box::pin(actor.reserve()), Box::pin(actor.reserve()));
    let woken = Log::new();
    suspend(&mut first, with!([woken], move || woken.push("first")));
    suspend(&mut second, with!([woken], move || woken.push("second")));
    release.open();
    assert_eq!(woken.wait_for(1), ["first"]);
    drop(first);
    assert_eq!(woken.wait_for(2), ["first", "second"]);
    wait(second).send(push(1)).unwrap();
    assert_eq!(state_of(&actor), [0, 1]);
}

on_every_executor!(a_reserve_that_is_never_polled_makes_and_loses_no_room);
fn a_reserve_that_is_never_polled_makes_and_loses_no_room(stage: &Stage) {
    let actor = stage.builder().capacity(1).start(());
    drop(actor.reserve());
    let _only_place = actor.try_reserve().unwrap();
    drop(actor.reserve());
    assert_eq!(kind_of(actor.try_reserve()), ErrorKind::Full);
}

on_every_executor!(stop_needs_no_room_and_fails_those_who_wait_for_some);
fn stop_needs_no_room_and_fails_those_who_wait_for_some(stage: &Stage) {
    let (actor, release) = full_actor(stage);
    let (call, reserve) = (actor.call(push(1)), waiting_reserve(&actor));
    actor.stop();
    assert_eq!([failure(call).kind(), failure(reserve).kind()], [ErrorKind::Stopped; 2]);
    release.open();
    assert!(matches!(block_on(actor.stopped()), Exit::Stopped));
    assert!(stage.dead_letters.is_empty(), "the accepted message was handled");
}

on_every_executor!(a_permit_used_after_the_end_is_refused);
fn a_permit_used_after_the_end_is_refused(stage: &Stage) {
    let actor = stage.builder().capacity(2).start(Vec::new());
    let (for_a_send, for_a_call) = (actor.try_reserve().unwrap(), actor.try_reserve().unwrap());
    actor.kill();
    block_on(actor.stopped());
    assert_eq!(kind_of(for_a_send.send(push(1))), ErrorKind::Stopped);
    assert_eq!(failure(for_a_call.call(push(2))).kind(), ErrorKind::Stopped);
}

on_every_executor!(killing_an_actor_with_a_full_mailbox_fails_every_call_and_drops_every_payload);
fn killing_an_actor_with_a_full_mailbox_fails_every_call_and_drops_every_payload(stage: &Stage) {
    let (actor, drops) = (stage.builder().capacity(4).start(()), DropCounter::new());
    let release = occupy(&actor);
    let replies = [(); 8].map(|()| drops.token()).map(|token| actor.call(move |_| drop(token)));
    actor.kill();
    release.open();
    drops.wait_for_all();
    assert_eq!(replies.map(|reply| failure(reply).kind()), [ErrorKind::Stopped; 8]);
    assert!(matches!(block_on(actor.stopped()), Exit::Killed));
}

on_every_executor!(waking_an_isolated_task_needs_no_room);
fn waking_an_isolated_task_needs_no_room(stage: &Stage) {
    let (actor, wake) = (stage.builder().capacity(1).start(7), Gate::new());
    let task = actor.spawn(with!([wake], async move |state: Isolated<u32>| {
        wake.opened().await;
        state.with(|n| *n)
    }));
    wake.wait_for_a_waiter();
    let _all_the_room = wait(actor.reserve());
    wake.open();
    assert_eq!(wait(task), 7);
}

on_thread_bound_executors!(a_mailbox_filled_before_the_state_is_made_still_starts_stops_and_is_killed);
fn a_mailbox_filled_before_the_state_is_made_still_starts_stops_and_is_killed(stage: &Stage) {
    let start_with_a_full_mailbox = |then: fn(&Actor<Rc<u32>>)| {
        let release = occupy(&stage.actor(()));
        let actor = Actor::builder().capacity(1).local(stage.thread_bound_executor(), || Rc::new(7));
        let (watcher, reply) = (actor.stopped(), actor.try_reserve().unwrap().call(|n| **n));
        assert_eq!(kind_of(actor.send(|_| ())), ErrorKind::Full);
        then(&actor);
        release.open();
        drop(actor);
        (block_on(reply).map_err(|error| error.kind()), block_on(watcher))
    };
    assert!(matches!(start_with_a_full_mailbox(|_| ()), (Ok(7), Exit::Stopped)));
    assert!(matches!(start_with_a_full_mailbox(Actor::stop), (Ok(7), Exit::Stopped)));
    assert!(matches!(start_with_a_full_mailbox(Actor::kill), (Err(ErrorKind::Stopped), Exit::Killed)));
}

on_every_executor!(a_flood_never_overfills_a_bounded_mailbox_and_all_of_it_arrives);
fn a_flood_never_overfills_a_bounded_mailbox_and_all_of_it_arrives(stage: &Stage) {
    const CAPACITY: usize = 4;
    fn count(handled: &mut usize) {
        assert!(Actor::<usize>::current().unwrap().mailbox_depth() <= CAPACITY);
        *handled += 1;
    }
    let actor = stage.builder().capacity(CAPACITY).start(0);
    let flood = || {
        with!([actor], async move {
            for _ in 0..500 {
                actor.reserve().await.unwrap().send(count).unwrap();
            }
        })
    };
    let tasks = [spawn(flood()), spawn(flood()), stage.spawn(flood())];
    block_on(flood());
    (0..100).for_each(|_| actor.call_blocking(count).unwrap());
    tasks.into_iter().for_each(wait);
    assert_eq!(state_of(&actor), 2_100);
}

#[test]
fn a_permit_hands_off_like_its_actor() {
    with_quota(1, messages(10), |stage| {
        let log = Log::new();
        let [lazy, tail] = [(); 2].map(|()| Actor::builder().capacity(1).start(log.clone()).try_reserve().unwrap());
        in_a_handler(move || lazy.send_lazy(|log| log.push(())).unwrap());
        log.wait_for(1);
        assert_eq!(stage.handoffs(), (1, 0));
        in_a_handler(move || tail.send_tail(|log| log.push(())).unwrap());
        log.wait_for(2);
        assert_eq!(stage.handoffs(), (1, 1));
    });
}
