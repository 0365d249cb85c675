//! A panic fails what it interrupted, and nothing else.

use crate::prelude::*;

#[track_caller]
fn assert_panicked(error: Error, words: &[&str]) {
    assert_eq!(error.kind(), ErrorKind::Panicked, "{error}");
    assert_mentions(error, words);
}

on_every_executor!(a_panic_fails_the_call_with_its_text_and_ends_only_that_actor);
fn a_panic_fails_the_call_with_its_text_and_ends_only_that_actor(stage: &Stage) {
    let calls: [fn(&Stage, Actor<()>) -> Error; 5] = [
        |_, actor| failure(actor.call(|_| panic!("boom 7"))),
        |_, actor| actor.call_blocking(|_| panic!("boom {}", std::hint::black_box(7))).unwrap_err(),
        |stage, actor| stage.run_task(async move { actor.call_inline(|_| panic!("boom 7")).await.unwrap_err() }),
        |_, actor| failure(actor.spawn(async |state| state.with(|_| panic!("boom 7")))),
        |_, actor| {
            failure(actor.call_async(async |_| {
                yield_now().await;
                panic!("boom 7")
            }))
        },
    ];
    let neighbour = stage.actor(7);
    for call in calls {
        let actor = stage.builder().name("fragile").start(());
        assert_panicked(call(stage, actor.clone()), &["boom 7"]);
        assert_panicked(cause_of_death(&actor), &["fragile", "boom 7"]);
        assert_eq!(state_of(&neighbour), 7);
    }
}

on_every_executor!(the_calls_behind_a_panic_fail_with_stopped);
fn the_calls_behind_a_panic_fail_with_stopped(stage: &Stage) {
    let actor = stage.actor(());
    let release = occupy_then(&actor, |_| panic!("boom"));
    let behind = actor.call(|_| ());
    release.open();
    assert_eq!(failure(behind).kind(), ErrorKind::Stopped);
    block_on(actor.stopped());
    assert_eq!(kind_of(actor.send(|_| ())), ErrorKind::Stopped);
}

on_serial_executors!(every_actor_whose_state_was_borrowed_ends);
fn every_actor_whose_state_was_borrowed_ends(stage: &Stage) {
    let [outer, inner, visited_earlier] = [(); 3].map(|()| stage.actor(7));
    let reply = outer.call(with!([inner, visited_earlier], move |_| {
        visited_earlier.assume_isolated(|_| ()).unwrap();
        inner.assume_isolated(|_| panic!("boom"))
    }));
    assert_panicked(failure(reply), &["boom"]);
    assert_eq!([&outer, &inner].map(|actor| cause_of_death(actor).kind()), [ErrorKind::Panicked; 2]);
    assert_eq!(state_of(&visited_earlier), 7);
}

on_every_executor!(an_isolated_task_that_panics_without_the_state_spares_its_actor);
fn an_isolated_task_that_panics_without_the_state_spares_its_actor(stage: &Stage) {
    let actor = stage.actor(7);
    assert_panicked(failure(actor.spawn(async |_| panic!("boom"))), &["boom"]);
    assert_eq!(state_of(&actor), 7);
}

on_thread_bound_executors!(a_panic_while_making_the_state_fails_the_actor);
fn a_panic_while_making_the_state_fails_the_actor(stage: &Stage) {
    let actor = Actor::<()>::local(stage.thread_bound_executor(), || panic!("boom"));
    failure(actor.call(|_| ()));
    assert_panicked(cause_of_death(&actor), &["boom"]);
}

on_every_executor!(a_panic_in_a_task_goes_to_its_handle);
fn a_panic_in_a_task_goes_to_its_handle(stage: &Stage) {
    let named = TaskBuilder::new().name("doomed").executor(stage.task_executor());
    assert_panicked(failure(named.spawn(async { panic!("boom") })), &["doomed", "boom"]);
    assert_panicked(failure(spawn_blocking(|| panic!("boom"))), &["boom"]);
    assert_panicked(failure(stage.spawn(async { std::panic::panic_any(7) })), &[]);
    assert_eq!(stage.run_task(async { 7 }), 7);
}

/// Runs `scenario` on every executor with a value whose destructor panics, and checks that the executor goes on.
fn survives_a_bomb(scenario: fn(&Stage, OnDrop)) {
    in_child_process(move || {
        for kind in Kind::ALL {
            Stage::run(kind, move |stage| {
                let exploded = Gate::new();
                let explode = with!([exploded], move || {
                    exploded.open();
                    panic!("in a destructor");
                });
                scenario(stage, OnDrop::new(explode));
                exploded.wait();
                assert_eq!(state_of(&stage.actor(7)), 7);
            });
        }
    });
}

#[test]
fn a_panic_in_a_states_destructor_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let stopped = stage.actor(bomb).stopped();
        block_on(stopped);
    });
}

#[test]
fn a_panic_in_a_states_destructor_after_a_handlers_panic_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let actor = stage.actor(bomb);
        actor.send(|_| panic!("the first")).unwrap();
        assert_panicked(cause_of_death(&actor), &["the first"]);
    });
}

#[test]
fn a_panic_in_an_unhandled_messages_destructor_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let actor = stage.actor(());
        let release = occupy(&actor);
        let replies = [actor.call(|_| drop(bomb)), actor.call(|_| ())];
        actor.kill();
        release.open();
        assert_eq!(replies.map(|reply| failure(reply).kind()), [ErrorKind::Stopped; 2]);
        block_on(actor.stopped());
    });
}

#[test]
fn a_panic_in_an_unwanted_replys_destructor_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let actor = stage.actor(7);
        let release = occupy(&actor);
        drop(actor.call(|_| bomb));
        release.open();
        assert_eq!(state_of(&actor), 7, "the state was not borrowed");
    });
}

#[test]
fn a_panic_in_a_cancelled_futures_destructor_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let (future, started) = never_finishing(bomb);
        let task = stage.spawn(future);
        started.wait();
        task.cancel();
        failure(task);
    });
}

#[test]
fn a_panic_in_a_killed_methods_destructor_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let (actor, (future, started)) = (stage.actor(()), never_finishing(bomb));
        let method = actor.call_async(async |_| future.await);
        started.wait();
        actor.kill();
        failure(method);
        block_on(actor.stopped());
    });
}

#[test]
fn a_panic_in_the_destructor_of_a_future_whose_job_is_dropped_is_contained() {
    survives_a_bomb(|_, bomb| {
        let task = spawn_on(Scripted::new(drop, |work| work.run()), never_finishing(bomb).0);
        failure(task);
    });
}

#[test]
fn a_panic_in_a_detached_tasks_output_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let detached = Gate::new();
        drop(stage.spawn(with!([detached], async move {
            detached.opened().await;
            bomb
        })));
        detached.open();
    });
}

#[test]
fn a_panic_in_an_output_that_is_dropped_with_its_handle_is_contained() {
    survives_a_bomb(|stage, bomb| {
        let task = stage.spawn(async { bomb });
        eventually(|| task.is_finished());
        drop(task);
    });
}

#[test]
fn a_panic_in_the_destructor_of_a_panics_payload_is_contained_by_a_leak() {
    survives_a_bomb(|stage, bomb| assert_panicked(failure(stage.actor(()).call(|_| std::panic::panic_any(bomb))), &[]));
}
