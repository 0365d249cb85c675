//! `RunLoop`, driven by `run_until` or by a foreign event loop.

use std::sync::mpsc;

use crate::prelude::*;

fn count_wakes(run_loop: &RunLoop) -> Log<()> {
    let wakes = Log::new();
    run_loop.on_wake(with!([wakes], move || wakes.push(())));
    wakes
}

#[test]
fn using_a_run_loop_from_another_thread_panics_and_says_so() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        on_another_thread(|| {
            assert_mentions(panic_text(|| run_loop.run_until(async {})), &["thread"]);
            assert_mentions(panic_text(|| run_loop.run_pending(HOUR)), &["thread"]);
            assert_mentions(panic_text(|| run_loop.spawn_local(async {})), &["thread"]);
        });
        assert_eq!(run_loop.run_until(Actor::on(run_loop.clone(), 1).call(|n| *n)).unwrap(), 1);
    });
}

#[test]
fn jobs_wait_until_the_loop_is_driven() {
    with_pool(1, |_| {
        let (run_loop, log) = (RunLoop::new(), Log::new());
        let actor = Actor::on(run_loop.clone(), ());
        actor.send(log.note("from here")).unwrap();
        on_another_thread(|| actor.send(log.note("from afar")).unwrap());
        assert!(log.is_empty());
        assert_eq!(run_loop.run_pending(HOUR), 2);
        assert_eq!(log.events(), ["from here", "from afar"]);
        assert_eq!(run_loop.run_pending(HOUR), 0);
    });
}

#[test]
fn a_thread_may_own_several_run_loops() {
    with_pool(1, |_| {
        let (first, second, log) = (RunLoop::new(), RunLoop::new(), Log::new());
        let actors = [Actor::on(first.clone(), ()), Actor::on(second.clone(), ())];
        actors[0].send(log.note("first")).unwrap();
        second.run_until(actors[1].call(log.note("second"))).unwrap();
        assert_eq!(log.events(), ["second"]);
        first.run_pending(HOUR);
        assert_eq!(log.events(), ["second", "first"]);
    });
}

#[test]
fn at_most_one_wake_is_outstanding() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let (wakes, actor) = (count_wakes(&run_loop), Actor::on(run_loop.clone(), ()));
        for round in 1..=3 {
            (0..10).for_each(|_| actor.send(|_| ()).unwrap());
            on_another_thread(|| actor.send(|_| ()).unwrap());
            assert_eq!(wakes.len(), round);
            assert_eq!(run_loop.run_pending(HOUR), 11);
            assert_eq!(wakes.len(), round);
        }
    });
}

#[test]
fn jobs_that_arrived_before_the_wake_callback_are_announced() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        Actor::on(run_loop.clone(), ()).send(|_| ()).unwrap();
        assert_eq!(count_wakes(&run_loop).len(), 1);
    });
}

#[test]
fn run_pending_keeps_to_its_budget_and_asks_for_another_wake() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let wakes = count_wakes(&run_loop);
        run_loop.spawn_local(async {
            loop {
                yield_now().await;
            }
        });
        for budget in [Duration::ZERO, MILLISECOND] {
            assert_eq!(wakes.take().len(), 1);
            assert!(run_loop.run_pending(budget) > 0);
        }
        assert_eq!(wakes.len(), 1);
        run_loop.close();
    });
}

#[test]
fn run_pending_takes_any_budget() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        run_loop.spawn_local(async {});
        assert_eq!(run_loop.run_pending(Duration::MAX), 1);
    });
}

#[test]
fn a_flood_of_sends_fits_a_host_event_queue_of_one() {
    const SENDS: usize = 100_000;
    with_pool(1, |_| {
        let (run_loop, handled) = (RunLoop::new(), Arc::new(AtomicUsize::new(0)));
        let (post, events) = mpsc::sync_channel(1);
        let overflowed = Gate::new();
        run_loop.on_wake(with!([overflowed], move || {
            if let Err(mpsc::TrySendError::Full(())) = post.try_send(()) {
                overflowed.open();
            }
        }));
        let actor = Actor::on(run_loop.clone(), handled.clone());
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| (0..SENDS / 2).for_each(|_| actor.send(|n| _ = n.fetch_add(1, SeqCst)).unwrap()));
            }
            while handled.load(SeqCst) < SENDS {
                events.recv().unwrap();
                run_loop.run_pending(MILLISECOND);
            }
        });
        assert!(!overflowed.is_open());
    });
}

#[test]
fn every_job_runs_once_when_the_way_of_driving_changes() {
    with_pool(1, |_| {
        let (run_loop, log) = (RunLoop::new(), Log::new());
        let (wakes, actor) = (count_wakes(&run_loop), Actor::on(run_loop.clone(), ()));
        let send_ten = |from| (from..from + 10).for_each(|number| actor.send(log.note(number)).unwrap());

        send_ten(0);
        run_loop.run_pending(Duration::ZERO);
        wakes.take();
        run_loop.run_until(async {
            actor.call(|_| ()).await.unwrap();
            send_ten(10);
        });
        send_ten(20);
        // Like a real host, run only when asked: by the wake that was taken above, or by a later one.
        run_loop.run_pending(Duration::ZERO);
        while !wakes.take().is_empty() {
            run_loop.run_pending(Duration::ZERO);
        }
        assert!(log.events().into_iter().eq(0..30));
    });
}

#[test]
fn work_that_run_until_leaves_behind_is_announced_to_the_host() {
    with_pool(1, |_| {
        let (run_loop, log) = (RunLoop::new(), Log::new());
        let (wakes, actor) = (count_wakes(&run_loop), Actor::on(run_loop.clone(), ()));
        run_loop.run_until(async { actor.send(log.note(())).unwrap() });
        while !wakes.take().is_empty() {
            run_loop.run_pending(HOUR);
        }
        assert_eq!(log.len(), 1);
    });
}

#[test]
fn run_until_returns_although_the_loop_is_never_idle() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let busy = Actor::on(run_loop.clone(), ());
        SendKind::Common.rally(busy.clone(), busy, || true);
        assert_eq!(run_loop.run_until(spawn(async { 7 })).unwrap(), 7);
        run_loop.close();
    });
}

#[test]
fn a_local_task_may_hold_and_return_values_that_are_not_send() {
    with_pool(1, |_| {
        let (run_loop, value) = (RunLoop::new(), Rc::new(7));
        let task = run_loop.spawn_local(with!([value], async move {
            sleep(MILLISECOND).await;
            value
        }));
        assert!(Rc::ptr_eq(&run_loop.run_until(task).unwrap(), &value));
    });
}

#[test]
fn closing_drops_the_queued_jobs_and_all_later_ones() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let submit = || (Actor::on(run_loop.clone(), ()).call(|_| ()), spawn_on(run_loop.clone(), async {}));
        let queued = submit();
        run_loop.close();
        for (reply, task) in [queued, submit()] {
            assert_eq!([failure(reply).kind(), failure(task).kind()], [ErrorKind::ExecutorGone; 2]);
        }
        assert_eq!(run_loop.run_pending(HOUR), 0);
    });
}

#[test]
fn a_run_of_messages_to_one_actor_ends_where_its_driver_would_stop() {
    with_pool(1, |_| {
        let (run_loop, handled) = (RunLoop::new(), Log::new());
        let actor = Actor::on(run_loop.clone(), ());
        actor.send(handled.note(1)).unwrap();
        let awaited = actor.call(handled.note(2));
        (3..=5).for_each(|number| actor.send(handled.note(number)).unwrap());
        actor.send(with!([run_loop], move |_| run_loop.close())).unwrap();
        let too_late = actor.call(handled.note(6));

        run_loop.run_until(awaited).unwrap();
        assert_eq!(handled.take(), [1, 2]);
        assert_eq!((run_loop.run_pending(Duration::ZERO), handled.take()), (1, vec![3]));
        assert_eq!((run_loop.run_pending(HOUR), handled.take()), (3, vec![4, 5]));
        assert_eq!(failure(too_late).kind(), ErrorKind::ExecutorGone);
    });
}

#[test]
fn a_run_loop_closes_when_its_thread_exits() {
    with_pool(1, |stage| {
        let (run_loop, queued) = on_another_thread(|| {
            let run_loop = RunLoop::new();
            (run_loop.clone(), stage.system.enter(|| Actor::on(run_loop, ()).call(|_| ())))
        });
        assert_eq!(failure(queued).kind(), ErrorKind::ExecutorGone);
        assert_eq!(failure(spawn_on(run_loop, async {})).kind(), ErrorKind::ExecutorGone);
    });
}
