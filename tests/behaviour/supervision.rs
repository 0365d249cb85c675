//! Fresh state after a failure.

use crate::prelude::*;

/// The state is the number of the attempt that made it. The first `failures` attempts fail.
fn supervised(stage: &Stage, policy: Restart, failures: u32) -> Actor<u32> {
    let mut attempts = 0;
    stage.builder().name("phoenix").supervise(policy, move || {
        attempts += 1;
        if attempts <= failures { Err(format!("attempt {attempts} failed").into()) } else { Ok(attempts) }
    })
}

fn crash<T: 'static>(actor: &Actor<T>, text: &'static str) {
    assert_eq!(failure(actor.call(move |_| panic!("{text}"))).kind(), ErrorKind::Panicked);
}

on_every_executor!(a_restart_gives_fresh_state_and_keeps_the_handles_and_the_mailbox);
fn a_restart_gives_fresh_state_and_keeps_the_handles_and_the_mailbox(stage: &Stage) {
    let actor = supervised(stage, Restart::at_most(1, HOUR), 0);
    let (address, mut stopped) = (actor.to_ref(|attempt, ()| *attempt), pin!(actor.stopped()));
    let release = occupy_then(&actor, |attempt| {
        *attempt = 99;
        panic!("boom");
    });
    let queued = actor.call(|attempt| (*attempt, isolation()));
    release.open();
    assert_eq!(wait(queued), (2, Some(actor.id())));
    assert_eq!(wait(address.call(())), 2);
    assert!(poll_once(&mut stopped).is_pending());
}

on_every_executor!(past_the_limit_the_actor_fails_with_the_last_error);
fn past_the_limit_the_actor_fails_with_the_last_error(stage: &Stage) {
    for limit in 0..3 {
        let actor = supervised(stage, Restart::at_most(limit, Duration::MAX), 0);
        (0..limit).for_each(|_| crash(&actor, "an earlier one"));
        crash(&actor, "the last straw");
        assert_mentions(cause_of_death(&actor), &["phoenix", "the last straw"]);
    }
}

#[test]
fn restarts_older_than_the_window_are_forgotten() {
    with_pool(1, |stage| {
        let actor = supervised(stage, Restart::at_most(1, MILLISECOND), 0);
        for attempt in 2..6 {
            crash(&actor, "boom");
            assert_eq!(state_of(&actor), attempt);
            thread::sleep(2 * MILLISECOND);
        }
    });
}

on_every_executor!(an_error_from_make_counts_as_a_restart);
fn an_error_from_make_counts_as_a_restart(stage: &Stage) {
    assert_eq!(state_of(&supervised(stage, Restart::at_most(2, HOUR), 2)), 3);
    let hopeless = supervised(stage, Restart::at_most(2, HOUR), 3);
    failure(hopeless.call(|_| ()));
    assert_mentions(cause_of_death(&hopeless), &["phoenix", "attempt 3 failed"]);
}

on_every_executor!(a_panic_in_make_counts_as_a_restart);
fn a_panic_in_make_counts_as_a_restart(stage: &Stage) {
    let attempts = Log::new();
    let actor: Actor<()> = stage.builder().supervise(
        Restart::at_most(2, HOUR),
        with!([attempts], move || {
            attempts.push(());
            panic!("in make")
        }),
    );
    assert_mentions(cause_of_death(&actor), &["in make"]);
    assert_eq!(attempts.len(), 3);
}

on_every_executor!(make_runs_on_the_actors_executor_after_the_old_state_is_dropped);
fn make_runs_on_the_actors_executor_after_the_old_state_is_dropped(stage: &Stage) {
    let (threads, drops) = (Log::new(), DropCounter::new());
    let actor = stage.builder().supervise(
        Restart::at_most(1, HOUR),
        with!([threads], move || {
            threads.push(thread_name());
            assert_eq!(drops.dropped(), drops.made());
            Ok(drops.token())
        }),
    );
    crash(&actor, "boom");
    wait(actor.call(|_| ()));
    stage.place.assert_ran(&threads.wait_for(2));
}

on_thread_bound_executors!(local_state_can_be_supervised);
fn local_state_can_be_supervised(stage: &Stage) {
    let policy = Restart::at_most(1, HOUR).backoff(MILLISECOND, MILLISECOND);
    let actor = Actor::builder().supervise_local(stage.thread_bound_executor(), policy, || Ok(Rc::new(thread_name())));
    crash(&actor, "boom");
    stage.place.assert_ran(&[wait(actor.call_async_local(async |made_on| made_on.to_string()))]);
}

on_every_executor!(a_panic_in_either_form_of_async_method_restarts_the_actor);
fn a_panic_in_either_form_of_async_method_restarts_the_actor(stage: &Stage) {
    let actor = supervised(stage, Restart::at_most(2, HOUR), 0);
    failure(actor.call_async(async |_| {
        yield_now().await;
        panic!("boom")
    }));
    assert_eq!(state_of(&actor), 2);
    failure(actor.spawn(async |state| state.with(|_| panic!("boom"))));
    assert_eq!(state_of(&actor), 3);
}

on_every_executor!(a_restart_cancels_isolated_tasks_and_timers);
fn a_restart_cancels_isolated_tasks_and_timers(stage: &Stage) {
    let (actor, (future, started)) = (supervised(stage, Restart::at_most(1, HOUR), 0), never_finishing(()));
    let handles = [actor.spawn(|_| future), actor.send_after(HOUR, |_| ()), actor.send_every(HOUR, |_| ())];
    started.wait();
    crash(&actor, "boom");
    assert_eq!(handles.map(|handle| failure(handle).kind()), [ErrorKind::Cancelled; 3]);
    assert_eq!(state_of(&actor), 2);
    assert_eq!(wait(actor.spawn(async |state| state.with(|attempt| *attempt))), 2);
}

#[test]
fn back_off_grows_from_the_first_delay_up_to_the_longest() {
    with_pool(1, |stage| {
        let policy = Restart::at_most(40, HOUR).backoff(MILLISECOND, 2 * MILLISECOND);
        let start = Instant::now();
        // Without the cap, forty doublings would outlast the watchdog.
        assert_eq!(state_of(&supervised(stage, policy, 40)), 41);
        assert!(start.elapsed() >= MILLISECOND + 39 * 2 * MILLISECOND);
    });
}

on_every_executor!(an_actor_that_is_backing_off_holds_no_thread_and_can_be_killed);
fn an_actor_that_is_backing_off_holds_no_thread_and_can_be_killed(stage: &Stage) {
    let actor = supervised(stage, Restart::at_most(1, HOUR).backoff(Duration::MAX, Duration::MAX), 0);
    crash(&actor, "boom");
    let mut waiting = actor.call(|_| ());
    assert_eq!(state_of(&stage.actor(7)), 7);
    assert!(poll_once(&mut waiting).is_pending());
    actor.kill();
    assert_eq!(failure(waiting).kind(), ErrorKind::Stopped);
    assert!(matches!(block_on(actor.stopped()), Exit::Killed));
}

on_every_executor!(stop_and_kill_cause_no_restart);
fn stop_and_kill_cause_no_restart(stage: &Stage) {
    let [stopped, killed] = [(); 2].map(|()| supervised(stage, Restart::at_most(5, HOUR), 0));
    stopped.stop();
    killed.kill();
    assert!(matches!([stopped.stopped(), killed.stopped()].map(block_on), [Exit::Stopped, Exit::Killed]));
}

on_serial_executors!(a_neighbour_queued_behind_a_panic_can_assume_the_fresh_state);
fn a_neighbour_queued_behind_a_panic_can_assume_the_fresh_state(stage: &Stage) {
    let actor = supervised(stage, Restart::at_most(1, HOUR), 0);
    let release = occupy_then(&actor, |_| panic!("boom"));
    let visit = stage.actor(()).call(move |_| actor.assume_isolated(|attempt| *attempt));
    release.open();
    assert_eq!(wait(visit).unwrap(), 2);
}

#[test]
fn a_restart_cancels_isolated_tasks_without_waiting_for_its_back_off() {
    with_pool(1, |_| {
        let actor = Actor::builder().supervise(Restart::at_most(1, HOUR).backoff(HOUR, HOUR), || Ok(()));
        let (asleep, started) = never_finishing(());
        let asleep = actor.spawn(|_| asleep);
        let in_the_mailbox = actor.spawn(|_| async {
            loop {
                yield_now().await;
            }
        });
        started.wait();
        assert_eq!(failure(actor.call(|_| panic!("restart"))).kind(), ErrorKind::Panicked);
        assert_eq!(failure(asleep).kind(), ErrorKind::Cancelled);
        assert_eq!(failure::<()>(in_the_mailbox).kind(), ErrorKind::Cancelled);
    });
}
