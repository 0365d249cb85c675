//! The two forms of async method: `call_async` keeps the actor, `Actor::spawn` shares it.

use crate::prelude::*;

on_every_executor!(an_exclusive_method_keeps_its_actor_but_no_thread_or_executor_while_it_waits);
fn an_exclusive_method_keeps_its_actor_but_no_thread_or_executor_while_it_waits(stage: &Stage) {
    let (actor, resume) = (stage.actor(Vec::new()), Gate::new());
    let method = actor.call_async(with!([resume], async move |steps: &mut Vec<&str>| {
        steps.push("begin");
        resume.opened().await;
        steps.push("end");
    }));
    resume.wait_for_a_waiter();
    SendKind::ALL.into_iter().for_each(|kind| kind.send(&actor, |steps| steps.push("other")));
    let isolated = actor.spawn(async |steps| steps.with(|steps| steps.push("task")));
    assert_eq!(state_of(&stage.actor("a neighbour runs")), "a neighbour runs");
    resume.open();
    wait(method);
    wait(isolated);
    assert_eq!(state_of(&actor), ["begin", "end", "other", "other", "other", "task"]);
}

on_every_executor!(an_inline_call_waits_for_a_suspended_exclusive_method);
fn an_inline_call_waits_for_a_suspended_exclusive_method(stage: &Stage) {
    let (actor, resume) = (stage.actor("unfinished"), Gate::new());
    drop(actor.call_async(with!([resume], async move |state: &mut &str| {
        resume.opened().await;
        *state = "finished";
    })));
    resume.wait_for_a_waiter();
    let caller =
        async move { futures_lite::future::zip(actor.call_inline(|state| *state), async { resume.open() }).await };
    assert_eq!(stage.run_task(caller).0.unwrap(), "finished");
}

on_every_executor!(an_exclusive_methods_future_may_have_any_size_and_alignment);
fn an_exclusive_methods_future_may_have_any_size_and_alignment(stage: &Stage) {
    #[repr(align(512))]
    struct Aligned([u8; 10_000]);

    let reply = stage.actor(()).call_async(async |_| {
        let aligned = Aligned([7; 10_000]);
        yield_now().await;
        (std::hint::black_box(&raw const aligned).addr() % 512, aligned.0[9_999])
    });
    assert_eq!(wait(reply), (0, 7));
}

on_every_executor!(a_waker_that_outlives_its_exclusive_method_is_harmless);
fn a_waker_that_outlives_its_exclusive_method_is_harmless(stage: &Stage) {
    let actor = stage.actor(7);
    let waker =
        wait(actor.call_async(async |_| std::future::poll_fn(|context| Poll::Ready(context.waker().clone())).await));
    waker.wake_by_ref();
    assert_eq!(state_of(&actor), 7);
    let stopped = actor.stopped();
    drop(actor);
    block_on(stopped);
    waker.wake();
}

on_every_executor!(other_messages_run_at_an_isolated_tasks_awaits);
fn other_messages_run_at_an_isolated_tasks_awaits(stage: &Stage) {
    let (actor, resume) = (stage.actor(Vec::new()), Gate::new());
    let task = actor.spawn(with!([resume], async move |steps: Isolated<Vec<&str>>| {
        steps.with(|steps| steps.push("begin"));
        resume.opened().await;
        steps.with(|steps| steps.push("end"));
        steps.actor().id()
    }));
    wait(actor.call(|steps| steps.push("other")));
    resume.open();
    assert_eq!(wait(task), actor.id());
    assert_eq!(state_of(&actor), ["begin", "other", "end"]);
}

on_every_executor!(each_poll_of_an_isolated_task_excludes_the_actors_other_code);
fn each_poll_of_an_isolated_task_excludes_the_actors_other_code(stage: &Stage) {
    let (actor, exclusion) = (stage.actor(0), Exclusion::new());
    let tasks = [(); 4].map(|()| {
        actor.spawn(with!([exclusion], async move |count: Isolated<u32>| {
            for _ in 0..300 {
                exclusion.inside(|| {
                    let read = count.with(|n| *n);
                    count.with(|n| *n = read + 1);
                });
                yield_now().await;
            }
        }))
    });
    (0..300).for_each(|_| actor.send(with!([exclusion], move |n| exclusion.inside(|| *n += 1))).unwrap());
    tasks.into_iter().for_each(wait);
    assert_eq!(state_of(&actor), 1_500);
    exclusion.assert_kept();
}

on_every_executor!(reaching_the_state_outside_the_actors_turn_panics_naming_the_actor);
fn reaching_the_state_outside_the_actors_turn_panics_naming_the_actor(stage: &Stage) {
    let smuggled = wait(stage.builder().name("vault").start(()).spawn(async |state| state));
    assert_mentions(panic_text(|| smuggled.with(|_| ())), &["vault"]);
    let in_a_neighbour = stage.actor(()).call(move |_| panic_text(|| smuggled.with(|_| ())));
    assert_mentions(wait(in_a_neighbour), &["vault"]);
}

on_every_executor!(reaching_the_state_twice_at_once_panics_naming_the_actor);
fn reaching_the_state_twice_at_once_panics_naming_the_actor(stage: &Stage) {
    let actor = stage.builder().name("vault").start(());
    let nested = actor.spawn(async |state| state.with(|_| panic_text(|| state.with(|_| ()))));
    assert_mentions(wait(nested), &["vault"]);
}

on_thread_bound_executors!(the_local_forms_may_hold_values_that_are_not_send_across_awaits);
fn the_local_forms_may_hold_values_that_are_not_send_across_awaits(stage: &Stage) {
    async fn read_later(value: Rc<u32>) -> u32 {
        sleep(MILLISECOND).await;
        *value
    }
    let executor = stage.thread_bound_executor();
    let made = Actor::local(executor.clone(), || Rc::new(7));
    let adopted = stage.run_task(async { Actor::adopt(executor, Rc::new(7)).unwrap() });
    for actor in [made, adopted] {
        assert_eq!(wait(actor.call_async_local(async |value| read_later(value.clone()).await)), 7);
        assert_eq!(wait(actor.spawn_local(|state| read_later(state.with(|value| value.clone())))), 7);
    }
}

on_every_executor!(the_local_forms_need_an_actor_made_by_local_or_adopt);
fn the_local_forms_need_an_actor_made_by_local_or_adopt(stage: &Stage) {
    let actor = stage.actor(7);
    assert_eq!(failure(actor.call_async_local(async |_| ())).kind(), ErrorKind::InvalidConfig);
    assert_eq!(failure(actor.spawn_local(async |_| ())).kind(), ErrorKind::InvalidConfig);
    assert_eq!(state_of(&actor), 7);
}

on_thread_bound_executors!(adopting_off_the_executors_thread_fails);
fn adopting_off_the_executors_thread_fails(stage: &Stage) {
    let state = Rc::new(());
    assert_eq!(kind_of(Actor::adopt(stage.thread_bound_executor(), state.clone())), ErrorKind::NotIsolated);
    assert_eq!(Rc::strong_count(&state), 1);
}
