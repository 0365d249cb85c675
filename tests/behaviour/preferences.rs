//! How far a task's preferred executor reaches.

use crate::prelude::*;

const PREFERRED: Place = Place::named("preferred");

fn preferring<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    wait(spawn_on(thread_executor("preferred"), future))
}

async fn in_a_child<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let mut group = TaskGroup::new();
    group.spawn(future);
    group.join_next().await.unwrap().unwrap()
}

/// The threads of this task, of its child, and of a default actor that it calls.
async fn reach() -> Vec<String> {
    let child = in_a_child(async { thread_name() }).await;
    vec![thread_name(), child, Actor::new(()).call(|_| thread_name()).await.unwrap()]
}

#[test]
fn a_task_can_read_its_preference() {
    with_pool(1, |_| {
        let executor = thread_executor("preferred");
        let read = || async { executor_preference() };
        assert!(same_object(&wait(spawn_on(executor.clone(), read())).unwrap(), &executor));
        assert!(same_object(&wait(TaskBuilder::new().executor(executor.clone()).spawn(read())).unwrap(), &executor));
        assert!(wait(spawn(read())).is_none());
        assert!(executor_preference().is_none());
    });
}

#[test]
fn a_preference_passes_to_group_children_at_any_depth() {
    with_pool(1, |_| PREFERRED.assert_ran(&preferring(in_a_child(in_a_child(in_a_child(reach()))))));
}

#[test]
fn a_preference_passes_to_the_body_of_an_async_method() {
    with_pool(1, |_| {
        PREFERRED.assert_ran(&preferring(async { Actor::new(()).call_async(async |_| reach().await).await.unwrap() }));
    });
}

#[test]
fn an_async_method_on_a_serial_executor_passes_its_callers_preference_on() {
    with_pool(1, |_| {
        let actor = Actor::on(thread_executor("own"), ());
        let threads = preferring(async move { actor.call_async(async |_| reach().await).await.unwrap() });
        assert_eq!(threads, ["own", "preferred", "preferred"]);
    });
}

#[test]
fn unstructured_tasks_inherit_no_preference() {
    with_pool(1, |_| {
        Place::POOL.assert_ran(&preferring(async { spawn(reach()).await.unwrap() }));
        Place::POOL.assert_ran(&preferring(async { Actor::new(()).spawn(|_| reach()).await.unwrap() }));
        assert!(preferring(async { spawn_blocking(executor_preference).await.unwrap() }).is_none());
    });
}

#[test]
fn a_preference_does_not_spread_through_a_plain_handler() {
    fn pass_on(_: &mut ()) -> Reply<String> {
        assert!(PREFERRED.is_here());
        assert!(executor_preference().is_none());
        Actor::new(()).call(|_| thread_name())
    }
    with_pool(1, |_| {
        Place::POOL.assert_ran(&preferring(async {
            let called = Actor::new(()).call(pass_on).await.unwrap();
            let inlined = Actor::new(()).call_inline(pass_on).await.unwrap();
            assert!(executor_preference().is_some());
            [called.await.unwrap(), inlined.await.unwrap()]
        }));
    });
}

#[test]
fn timers_carry_no_preference() {
    with_pool(1, |_| {
        let threads = Log::new();
        let actor = Actor::new(threads.clone());
        preferring(with!([actor], async move {
            actor.send_after(MILLISECOND, |threads| threads.push(thread_name())).await.unwrap();
            actor.send_every(MILLISECOND, |threads| threads.push(thread_name()));
        }));
        Place::POOL.assert_ran(&threads.wait_for(3));
    });
}

#[test]
fn a_blocking_call_carries_no_preference() {
    with_pool(1, |_| {
        let caller = async { Actor::new(()).call_blocking(|_| thread_name()).unwrap() };
        Place::POOL.assert_ran(&[wait(spawn_on(BlockingPool::new(2).unwrap(), caller))]);
    });
}

#[test]
fn overrides_cover_their_subtree_and_nest() {
    with_pool(1, |_| {
        preferring(async {
            let middle = async {
                let inner = with_executor_preference(thread_executor("inner"), reach()).await.unwrap();
                Place::named("inner").assert_ran(&inner);
                reach().await
            };
            let middle = with_executor_preference(thread_executor("middle"), middle).await.unwrap();
            Place::named("middle").assert_ran(&middle);
            PREFERRED.assert_ran(&reach().await);
        });
    });
}

#[test]
fn a_group_can_override_the_preference_for_one_child() {
    with_pool(1, |_| {
        preferring(async {
            let mut group = TaskGroup::new();
            group.spawn_on(thread_executor("other"), reach());
            Place::named("other").assert_ran(&group.join_next().await.unwrap().unwrap());
            group.spawn(reach());
            PREFERRED.assert_ran(&group.join_next().await.unwrap().unwrap());
        });
    });
}

#[test]
fn preferring_the_global_executor_opts_out() {
    with_pool(1, |_| {
        let opted_out = async { with_executor_preference(global_executor(), reach()).await.unwrap() };
        Place::POOL.assert_ran(&preferring(opted_out));
    });
}

#[test]
fn waiting_messages_keep_their_preferred_executors_alive_and_no_longer() {
    for is_killed in [false, true] {
        with_pool(1, move |_| {
            let actor = Actor::new(0);
            let release = occupy(&actor);
            let threads = [("first", 1), ("second", 2_000), ("third", 3)].map(|(name, messages)| {
                let count = move |count: &mut usize| *count += usize::from(thread_name() == name);
                let flood = with!([actor], async move {
                    (0..messages).for_each(|_| actor.send(count).unwrap());
                    thread_exit()
                });
                wait(spawn_on(thread_executor(name), flood))
            });
            assert!(!threads.iter().any(Gate::is_open));
            if is_killed {
                actor.kill();
            }
            release.open();
            threads.iter().for_each(Gate::wait);
            assert_eq!(actor.call_blocking(|count| *count).ok(), (!is_killed).then_some(2_004));
        });
    }
}

#[test]
fn dropping_an_override_cancels_its_future() {
    with_pool(1, |_| {
        let drops = DropCounter::new();
        let (future, started) = never_finishing(drops.token());
        let mut scoped = Box::pin(with_executor_preference(thread_executor("preferred"), future));
        assert!(poll_once(&mut scoped).is_pending());
        started.wait();
        drop(scoped);
        drops.wait_for_all();
    });
}
