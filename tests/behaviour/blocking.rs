//! Code that blocks: `call_blocking`, `block_on`, `spawn_blocking` and `BlockingPool`.

use std::collections::HashSet;

use crate::prelude::*;

#[test]
fn a_blocking_call_on_a_pool_worker_fails_at_once_and_sends_nothing() {
    with_pool(2, |_| {
        for target in [Actor::new(0), Actor::on(thread_executor("own"), 0)] {
            let call = with!([target], move || kind_of(target.call_blocking(|n| *n += 1)));
            assert_eq!(in_a_handler(call.clone()), ErrorKind::Deadlock);
            assert_eq!(wait(spawn(with!([call], async move { call() }))), ErrorKind::Deadlock);
            assert_eq!(wait(Actor::on(SerialQueue::new(), ()).call(move |_| call())), ErrorKind::Deadlock);
            assert_eq!(state_of(&target), 0);
        }
    });
}

on_every_executor!(a_blocking_call_to_the_calling_actor_fails_with_deadlock);
fn a_blocking_call_to_the_calling_actor_fails_with_deadlock(stage: &Stage) {
    let actor = stage.builder().name("narcissus").start(());
    let error = wait(actor.call(with!([actor], move |_| actor.call_blocking(|_| ())))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Deadlock);
    assert_mentions(error, &["narcissus"]);
}

on_serial_executors!(a_blocking_call_to_an_actor_on_the_callers_executor_fails_with_deadlock);
fn a_blocking_call_to_an_actor_on_the_callers_executor_fails_with_deadlock(stage: &Stage) {
    let neighbour = stage.actor(());
    let call = move || kind_of(neighbour.call_blocking(|_| ()));
    assert_eq!(wait(stage.actor(()).call(with!([call], move |_| call()))), ErrorKind::Deadlock);
    assert_eq!(stage.run_task(async move { call() }), ErrorKind::Deadlock);
}

#[test]
fn a_blocking_call_that_needs_the_calling_threads_run_loop_fails_with_deadlock() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        assert_eq!(kind_of(Actor::on(run_loop.clone(), ()).call_blocking(|_| ())), ErrorKind::Deadlock);
        let cooperative = ActorSystem::builder().global_executor(run_loop).build().unwrap();
        assert_eq!(kind_of(cooperative.enter(|| Actor::new(())).call_blocking(|_| ())), ErrorKind::Deadlock);
    });
}

#[test]
fn a_blocking_call_through_a_serial_queue_on_the_calling_threads_run_loop_fails_with_deadlock() {
    with_pool(1, |_| {
        let actor = Actor::on(SerialQueue::on(RunLoop::new()), ());
        assert_eq!(kind_of(actor.call_blocking(|_| ())), ErrorKind::Deadlock);
    });
}

#[test]
fn block_on_on_a_pool_worker_panics_and_says_what_to_do_instead() {
    with_pool(2, |_| assert_mentions(in_a_handler(|| panic_text(|| block_on(async {}))), &["block_on", "await"]));
}

#[test]
fn blocking_works_on_plain_threads_and_on_a_blocking_pool() {
    with_pool(1, |_| {
        let actor = Actor::new(1);
        let block_twice = move || actor.call_blocking(|n| *n).unwrap() + wait(async { actor.call(|n| *n).await });
        assert_eq!(on_another_thread(block_twice.clone()), 2);
        assert_eq!(wait(spawn_blocking(block_twice.clone())), 2);
        assert_eq!(wait(spawn_on(BlockingPool::new(1).unwrap(), async move { block_twice() })), 2);
    });
}

#[test]
fn block_on_nests() {
    with_pool(1, |_| {
        let outer = block_on(async {
            let task = spawn(sleep(MILLISECOND));
            let inner = wait(Actor::new(7).call(|n| *n));
            task.await.map(|()| inner)
        });
        assert_eq!(outer.unwrap(), 7);
    });
}

#[test]
fn spawn_blocking_leaves_the_pool_free_and_stays_in_its_system() {
    with_pool(1, |stage| {
        let release = Gate::new();
        let blocked = [(); 8].map(|()| {
            spawn_blocking(with!([release], move || {
                release.wait();
                (thread_name(), global_executor())
            }))
        });
        in_a_handler(move || release.open());
        for (thread, pool) in blocked.map(wait) {
            Place::BLOCKING.assert_ran(&[thread]);
            assert!(same_object(&pool, &stage.task_executor()));
        }
    });
}

#[test]
fn a_blocking_pool_grows_to_its_limit_and_no_further() {
    with_pool(1, |_| {
        let (pool, threads, release) = (BlockingPool::new(3).unwrap(), Log::new(), Gate::new());
        let tasks = [(); 12].map(|()| {
            let block = with!([threads, release], async move {
                threads.push(thread::current().id());
                release.wait();
            });
            spawn_on(pool.clone(), block)
        });
        threads.wait_for(3);
        release.open();
        tasks.into_iter().for_each(wait);
        assert_eq!(HashSet::<_>::from_iter(threads.events()).len(), 3);
    });
}

#[test]
fn a_blocking_pools_idle_threads_retire_and_it_grows_again() {
    with_pool(1, |_| {
        let pool = BlockingPool::new(1).unwrap();
        wait(spawn_on(pool.clone(), async { thread_exit() })).wait();
        assert!(wait(spawn_on(pool, async { Place::BLOCKING.is_here() })));
    });
}
