//! Tasks, groups and cancellation.

use futures_lite::StreamExt;

use crate::prelude::*;

on_every_executor!(dropping_a_handle_leaves_the_task_running);
fn dropping_a_handle_leaves_the_task_running(stage: &Stage) {
    let (resume, finished) = (Gate::new(), Gate::new());
    drop(stage.spawn(with!([resume, finished], async move {
        resume.opened().await;
        finished.open();
    })));
    resume.open();
    finished.wait();
}

#[test]
fn yielding_lets_other_tasks_run() {
    with_pool(1, |_| {
        let log = Log::new();
        in_a_handler(with!([log], move || {
            for letter in ['a', 'b'] {
                spawn(with!([log], async move {
                    for _ in 0..3 {
                        log.push(letter);
                        yield_now().await;
                    }
                }));
            }
        }));
        assert_eq!(String::from_iter(log.wait_for(6)), "ababab");
    });
}

#[test]
fn cancel_only_flags_and_wakes() {
    with_pool(1, |_| {
        let (executor, drops) = (ManualExecutor::new(), DropCounter::new());
        let mut task = spawn_on(executor.clone(), never_finishing(drops.token()).0);
        executor.run_all();
        task.cancel();
        task.cancel();
        assert_eq!((drops.dropped(), executor.queued()), (0, 1));
        assert!(!task.is_finished() && poll_once(&mut task).is_pending());
        executor.run_all();
        assert!(task.is_finished());
        assert_eq!(drops.dropped(), 1);
        assert_eq!(failure(task).kind(), ErrorKind::Cancelled);
    });
}

on_every_executor!(a_cancelled_future_is_dropped_on_its_executor_before_its_handle_answers);
fn a_cancelled_future_is_dropped_on_its_executor_before_its_handle_answers(stage: &Stage) {
    let (actor, threads) = (stage.actor(7), Log::new());
    let [(plain, plain_started), (isolated, isolated_started)] =
        [(); 2].map(|()| never_finishing(OnDrop::new(with!([threads], move || threads.push(thread_name())))));
    for (task, started) in [(stage.spawn(plain), plain_started), (actor.spawn(|_| isolated), isolated_started)] {
        started.wait();
        task.cancel();
        assert_eq!(failure(task).kind(), ErrorKind::Cancelled);
        stage.place.assert_ran(&threads.take());
    }
    assert_eq!(state_of(&actor), 7);
}

#[test]
fn a_task_cancelled_before_its_first_poll_never_starts() {
    with_pool(1, |_| {
        let (executor, (future, started)) = (ManualExecutor::new(), never_finishing(()));
        let task = spawn_on(executor.clone(), future);
        task.cancel();
        assert_eq!(kind_of(executor.run_until(task)), ErrorKind::Cancelled);
        assert!(!started.is_open());
    });
}

on_every_executor!(a_task_cancelled_during_a_poll_goes_on_to_its_next_await);
fn a_task_cancelled_during_a_poll_goes_on_to_its_next_await(stage: &Stage) {
    let (steps, cancelled) = (Log::new(), Gate::new());
    let task = stage.spawn(with!([steps, cancelled], async move {
        steps.push("polled");
        cancelled.wait();
        steps.push("before the await");
        yield_now().await;
        steps.push("after the await");
    }));
    steps.wait_for(1);
    task.cancel();
    cancelled.open();
    assert_eq!(failure(task).kind(), ErrorKind::Cancelled);
    assert_eq!(steps.events(), ["polled", "before the await"]);
}

#[test]
fn cancelling_a_finished_task_keeps_its_output() {
    with_pool(1, |_| {
        let task = spawn(async { 7 });
        eventually(|| task.is_finished());
        task.cancel();
        assert_eq!(wait(task), 7);
    });
}

on_every_executor!(a_cancelled_task_takes_its_groups_children_with_it_at_any_depth);
fn a_cancelled_task_takes_its_groups_children_with_it_at_any_depth(stage: &Stage) {
    async fn parent_of(child: impl Future<Output = ()> + Send + 'static) {
        let mut group = TaskGroup::new();
        group.spawn(child);
        group.join_next().await;
    }
    let drops = DropCounter::new();
    let (leaf, started) = never_finishing(drops.token());
    let root = stage.spawn(parent_of(parent_of(parent_of(leaf))));
    started.wait();
    root.cancel();
    drops.wait_for_all();
}

on_every_executor!(a_group_yields_its_children_in_the_order_that_they_finish);
fn a_group_yields_its_children_in_the_order_that_they_finish(stage: &Stage) {
    stage.run_task(async {
        let (mut group, gates) = (TaskGroup::new(), [(); 3].map(|()| Gate::new()));
        for (number, opened) in gates.iter().map(Gate::opened).enumerate() {
            group.spawn(async move {
                opened.await;
                number
            });
        }
        for (left, number) in [(3, 2), (2, 0), (1, 1)] {
            assert_eq!(group.len(), left);
            gates[number].open();
            assert_eq!(group.join_next().await.unwrap().unwrap(), number);
        }
        assert!(group.is_empty() && group.join_next().await.is_none());
    });
}

on_every_executor!(a_group_is_a_stream_in_which_a_panic_spares_the_siblings);
fn a_group_is_a_stream_in_which_a_panic_spares_the_siblings(stage: &Stage) {
    let results: Vec<_> = stage.run_task(async {
        let mut group = TaskGroup::new();
        (0..=100).for_each(|number| group.spawn(async move { if number == 0 { panic!("boom") } else { number } }));
        group.collect().await
    });
    let (numbers, errors): (Vec<_>, Vec<_>) = results.into_iter().partition(Result::is_ok);
    assert_eq!(numbers.into_iter().flatten().sum::<u32>(), 5_050);
    assert_eq!(errors.into_iter().map(kind_of).collect::<Vec<_>>(), [ErrorKind::Panicked]);
}

#[test]
fn giving_up_on_join_next_loses_no_child() {
    with_pool(1, |_| {
        let (mut group, finish) = (TaskGroup::new(), Gate::new());
        group.spawn(finish.opened());
        assert!(poll_once(&mut pin!(group.join_next())).is_pending());
        finish.open();
        assert!(matches!(block_on(group.join_next()), Some(Ok(()))));
    });
}

#[test]
fn cancel_all_cancels_the_children_and_leaves_the_group_usable() {
    with_pool(2, |_| {
        let mut group = TaskGroup::new();
        (0..3).for_each(|_| group.spawn(pending()));
        group.cancel_all();
        for _ in 0..3 {
            assert_eq!(kind_of(block_on(group.join_next()).unwrap()), ErrorKind::Cancelled);
        }
        group.spawn(async { 7 });
        assert!(matches!(block_on(group.join_next()), Some(Ok(7))));
    });
}

#[test]
fn dropping_a_group_cancels_its_children_and_drops_unclaimed_outputs() {
    with_pool(1, |_| {
        let (mut group, drops) = (TaskGroup::new(), DropCounter::new());
        let (output, (future, started)) = (drops.token(), never_finishing(drops.token()));
        group.spawn(async { Some(output) });
        group.spawn(async {
            future.await;
            None
        });
        started.wait();
        drop(group);
        drops.wait_for_all();
    });
}

#[test]
fn a_group_can_be_collected_and_extended_from_futures() {
    with_pool(2, |_| {
        let mut group: TaskGroup<u32> = (1..=2).map(std::future::ready).collect();
        group.extend((3..=4).map(std::future::ready));
        assert_eq!(block_on(group.fold(0, |sum, child| sum + child.unwrap())), 10);
    });
}
