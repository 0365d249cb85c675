//! `call` and `call_inline`.

use crate::prelude::*;

on_every_executor!(a_call_is_sent_at_once_and_runs_even_if_its_reply_is_dropped);
fn a_call_is_sent_at_once_and_runs_even_if_its_reply_is_dropped(stage: &Stage) {
    let (actor, log) = (stage.actor(()), Log::new());
    let _never_polled = actor.call(log.note("unpolled"));
    log.wait_for(1);
    let release = occupy(&actor);
    drop(actor.call(log.note("dropped")));
    drop(actor.call_async(with!([log], async move |_: &mut ()| {
        yield_now().await;
        log.push("dropped async");
    })));
    release.open();
    assert_eq!(log.wait_for(3), ["unpolled", "dropped", "dropped async"]);
}

#[test]
fn a_reply_can_outlive_its_actor_and_be_awaited_on_another_thread() {
    fn portable<T: Send + Unpin + 'static>(value: T) -> T {
        value
    }
    with_pool(1, |_| {
        let actor = Actor::new(7);
        let (reply, stopped) = (portable(actor.call(|n| (*n, std::marker::PhantomPinned))), actor.stopped());
        drop(actor);
        block_on(stopped);
        assert_eq!(on_another_thread(|| wait(reply)).0, 7);
    });
}

#[test]
fn a_reply_wakes_whoever_polled_it_last() {
    with_pool(1, |_| {
        let (actor, woken) = (Actor::new(()), Log::new());
        let release = occupy(&actor);
        let mut reply = actor.call(|_| ());
        for poller in ["earlier", "later"] {
            suspend(&mut reply, with!([woken], move || woken.push(poller)));
        }
        release.open();
        assert_eq!(woken.wait_for(1), ["later"]);
    });
}

#[test]
fn a_timeout_fires_during_a_slow_handler() {
    with_pool(2, |_| {
        let caller = spawn(async {
            let release = Gate::new();
            let reply = Actor::new(()).call(with!([release], move |_| release.wait()));
            let result = timeout(MILLISECOND, reply).await;
            release.open();
            result
        });
        assert_eq!(kind_of(wait(caller)), ErrorKind::TimedOut);
    });
}

#[test]
fn calls_to_two_actors_run_in_parallel() {
    with_pool(2, |_| {
        let caller = spawn(async {
            let arrivals = Log::new();
            let [first, second] = [(); 2].map(|()| {
                Actor::new(arrivals.clone()).call(|arrivals| {
                    arrivals.push(thread_name());
                    arrivals.wait_for(2)
                })
            });
            first.await.unwrap();
            second.await.unwrap()
        });
        let threads = wait(caller);
        assert_ne!(threads[0], threads[1]);
    });
}

#[test]
fn most_quick_calls_stay_on_the_callers_thread() {
    const CALLS: usize = 20_000;
    with_pool(2, |_| {
        let caller = spawn(async {
            let (actor, mut stayed) = (Actor::new(()), 0);
            for _ in 0..CALLS {
                let here = thread::current().id();
                stayed += usize::from(actor.call(|_| thread::current().id()).await.unwrap() == here);
            }
            stayed
        });
        let stayed = wait(caller);
        assert!(stayed > CALLS / 2, "only {stayed} of {CALLS}");
    });
}

#[test]
fn an_inline_call_to_an_idle_actor_on_the_callers_executor_makes_no_job_and_no_hook_call() {
    with_pool(1, |_| {
        let executor = ManualExecutor::new();
        let actors = [Actor::on(executor.clone(), ()), Actor::new(())];
        let caller = with!([actors], async move {
            for actor in actors {
                assert_eq!(actor.call_inline(|_| isolation()).await.unwrap(), Some(actor.id()));
                assert_eq!(isolation(), None);
            }
        });
        executor.run_until(spawn_on(executor.clone(), caller)).unwrap();
        assert_eq!((executor.enqueued(), executor.hook_calls()), (1, 1));
    });
}

on_every_executor!(an_inline_call_to_an_idle_actor_is_ready_at_its_first_poll);
fn an_inline_call_to_an_idle_actor_is_ready_at_its_first_poll(stage: &Stage) {
    let actor = stage.actor(7);
    let first_poll = stage.run_task(async move { poll_once(&mut pin!(actor.call_inline(|n| *n))) });
    assert!(matches!(first_poll, Poll::Ready(Ok(7))));
}

#[test]
fn an_inline_call_from_another_executor_is_a_plain_call() {
    with_pool(1, |_| {
        let executor = ManualExecutor::new();
        let actor = Actor::on(executor.clone(), ());
        let from_the_pool = spawn(with!([actor], async move { actor.call_inline(|_| thread_name()).await.unwrap() }));
        assert_eq!(executor.run_until(from_the_pool).unwrap(), "test");
        assert_eq!(executor.enqueued(), 1);
        Place::POOL.assert_ran(&[wait(Actor::new(()).call_inline(|_| thread_name()))]);
    });
}

on_every_executor!(an_inline_call_never_overtakes_queued_messages);
fn an_inline_call_never_overtakes_queued_messages(stage: &Stage) {
    let actor = stage.actor(0);
    stage.run_task(async move {
        for (sent, kind) in (1..=30).zip(SendKind::ALL.into_iter().cycle()) {
            kind.send(&actor, |n| *n += 1);
            assert_eq!(actor.call_inline(|n| *n).await.unwrap(), sent);
        }
    });
}

on_every_executor!(messages_sent_during_an_inline_call_run_after_it);
fn messages_sent_during_an_inline_call_run_after_it(stage: &Stage) {
    let (actor, log) = (stage.actor(()), Log::new());
    let handler = with!([actor, log], move |_: &mut ()| {
        actor.send(log.note("from itself")).unwrap();
        on_another_thread(|| actor.send(log.note("from afar")).unwrap());
        log.push("inline");
    });
    stage.run_task(async move { actor.call_inline(handler).await.unwrap() });
    assert_eq!(log.wait_for(3), ["inline", "from itself", "from afar"]);
}

on_every_executor!(an_isolated_task_may_call_its_own_actor_inline);
fn an_isolated_task_may_call_its_own_actor_inline(stage: &Stage) {
    let task = stage.actor(7).spawn(async |state| state.actor().call_inline(|n| *n).await.unwrap());
    assert_eq!(wait(task), 7);
}

on_every_executor!(a_loop_of_inline_calls_yields_to_other_work);
fn a_loop_of_inline_calls_yields_to_other_work(stage: &Stage) {
    let (actor, executor) = (stage.actor(()), stage.task_executor());
    stage.run_task(async move {
        let other = spawn_on(executor, async {});
        while !other.is_finished() {
            actor.call_inline(|_| ()).await.unwrap();
        }
    });
}

#[test]
fn the_futures_that_wait_on_the_spot_are_unpin() {
    with_pool(1, |_| {
        let actor = Actor::new(7);
        fn unpinned<F: Unpin>(future: F) -> F {
            future
        }
        drop(wait(unpinned(actor.reserve())));
        assert_eq!(wait(unpinned(actor.call_inline(|n| *n))), 7);
        assert_eq!(wait(unpinned(with_executor_preference(global_executor(), async { 8 }))), 8);
    });
}
