//! Values that follow a task.

use crate::prelude::*;

static REQUEST: TaskLocal<u64> = TaskLocal::new();
static USER: TaskLocal<String> = TaskLocal::new();

#[test]
fn scopes_nest_and_end() {
    with_pool(1, |_| {
        let read = || (REQUEST.get(), USER.with(String::len));
        block_on(REQUEST.scope(1, async {
            assert_eq!(read(), (Some(1), None));
            let inner = USER.scope("ada".into(), REQUEST.scope(2, async { read() }));
            assert_eq!(inner.await, (Some(2), Some(3)));
            assert_eq!(read(), (Some(1), None));
        }));
        assert_eq!(read(), (None, None));
    });
}

on_every_executor!(tasks_that_share_threads_each_keep_their_own_value);
fn tasks_that_share_threads_each_keep_their_own_value(stage: &Stage) {
    let check = async |expected| {
        for _ in 0..100 {
            yield_now().await;
            assert_eq!(REQUEST.get(), expected);
        }
    };
    let scoped = [1, 2, 3].map(|request| stage.spawn(REQUEST.scope(request, check(Some(request)))));
    stage.run_task(check(None));
    scoped.into_iter().for_each(wait);
}

#[test]
fn two_scopes_polled_by_one_task_do_not_mix() {
    with_pool(1, |_| {
        let read_later = async || {
            yield_now().await;
            REQUEST.get()
        };
        let both = futures_lite::future::zip(REQUEST.scope(1, read_later()), REQUEST.scope(2, read_later()));
        assert_eq!(block_on(both), (Some(1), Some(2)));
    });
}

#[test]
fn a_value_follows_its_task_across_executors_and_passes_to_group_children() {
    async fn read_in_a_child() -> Option<u64> {
        let mut group = TaskGroup::new();
        group.spawn(async { REQUEST.get() });
        group.join_next().await.unwrap().unwrap()
    }
    with_pool(1, |_| {
        let task = spawn(REQUEST.scope(7, async {
            let elsewhere = async { [REQUEST.get(), read_in_a_child().await] };
            (read_in_a_child().await, with_executor_preference(thread_executor("other"), elsewhere).await.unwrap())
        }));
        assert_eq!(wait(task), (Some(7), [Some(7); 2]));
    });
}

#[test]
fn a_value_reaches_neither_unstructured_tasks_nor_plain_handlers() {
    with_pool(1, |_| {
        let task = spawn(REQUEST.scope(7, async {
            let spawned = spawn(async { REQUEST.get() }).await.unwrap();
            let called = Actor::new(()).call(|_| REQUEST.get()).await.unwrap();
            let inlined = Actor::new(()).call_inline(|_| REQUEST.get()).await.unwrap();
            [spawned, called, inlined, REQUEST.get()]
        }));
        assert_eq!(wait(task), [None, None, None, Some(7)]);
    });
}

#[test]
fn a_panic_ends_the_scope_and_drops_its_value() {
    static TOKEN: TaskLocal<Token> = TaskLocal::new();
    with_pool(1, |_| {
        let drops = DropCounter::new();
        panic_text(|| block_on(TOKEN.scope(drops.token(), async { panic!("boom") })));
        assert_eq!((TOKEN.with(|_| ()), drops.dropped()), (None, 1));
    });
}
