//! What an executor's author can rely on.

use crate::prelude::*;

#[test]
fn a_job_is_at_most_two_words_and_can_cross_threads() {
    fn size<T: Send + 'static>() -> usize {
        size_of::<T>()
    }
    assert!(size::<Job>() <= 2 * size_of::<usize>());
}

#[test]
fn a_job_keeps_its_executor_alive() {
    with_pool(1, |_| {
        let makers: [fn(Arc<Scripted>); 2] =
            [|executor| Actor::on(executor, ()).send(|_| ()).unwrap(), |executor| drop(spawn_on(executor, async {}))];
        for make_a_job in makers {
            let queue = ManualExecutor::new();
            let executor = Scripted::forwarding(queue.clone(), |work| work.run());
            let weak = Arc::downgrade(&executor);
            make_a_job(executor);
            assert!(weak.upgrade().is_some());
            queue.run_all();
            assert!(weak.upgrade().is_none());
        }
    });
}

#[test]
fn running_a_job_makes_its_executor_and_system_current_and_then_restores_the_context() {
    with_pool(1, |_| {
        let (executor, outer_pool) = (ManualExecutor::new(), global_executor());
        let inner = Stage::new(Kind::Pool(1));
        let [actor, neighbour] = inner.system.enter(|| [(); 2].map(|()| Actor::on(executor.clone(), ())));
        let reply = actor.call(with!([neighbour], move |_| (neighbour.is_isolated(), global_executor())));

        assert!(executor.run_next());
        let (was_isolated, pool) = wait(reply);
        assert!(was_isolated && same_object(&pool, &inner.task_executor()));
        assert!(!neighbour.is_isolated() && same_object(&global_executor(), &outer_pool));
        assert_eq!(isolation(), None);
    });
}

#[test]
fn a_job_run_inside_another_restores_the_outer_ones_context() {
    with_pool(1, |_| {
        let executor = ManualExecutor::new();
        let (outer, inner) = (Actor::new(()), Actor::on(executor.clone(), ()));
        let seen_inside = inner.call(|_| isolation());
        let seen_after = outer.call(move |_| (executor.run_next(), isolation()));
        assert_eq!(wait(seen_after), (true, Some(outer.id())));
        assert_eq!(wait(seen_inside), Some(inner.id()));
    });
}

#[test]
fn the_hook_wraps_each_job_once() {
    with_pool(1, |_| {
        let (queue, log) = (ManualExecutor::new(), Log::new());
        let hook = with!([log], move |work: Work<'_>| {
            log.push("before");
            work.run();
            log.push("after");
        });
        let executor = Scripted::forwarding(queue.clone(), hook);
        let actor = Actor::on(executor.clone(), ());
        actor.send(log.note("handler")).unwrap();
        spawn_on(executor, with!([log], async move { log.push("poll") }));
        queue.run_all();
        assert_eq!(log.events(), ["before", "handler", "after", "before", "poll", "after"]);
    });
}

on_every_executor!(an_executor_that_forwards_its_jobs_keeps_its_own_identity_and_hook);
fn an_executor_that_forwards_its_jobs_keeps_its_own_identity_and_hook(stage: &Stage) {
    let log = Log::new();
    let hook = with!([log], move |work: Work<'_>| {
        log.push(thread_name());
        work.run();
    });
    let forwarder = Scripted::forwarding(stage.task_executor(), hook);
    let (actor, neighbour) = (Actor::on(forwarder.clone(), ()), Actor::on(forwarder, ()));
    assert!(wait(actor.call(with!([neighbour], move |_| neighbour.is_isolated()))));
    assert_eq!(log.len(), 1);
    stage.place.assert_ran(&log.events());
}

#[test]
fn a_forwarded_job_skips_the_hook_of_the_executor_that_runs_it() {
    with_pool(1, |_| {
        let target = ManualExecutor::new();
        let actor = Actor::on(Scripted::forwarding(target.clone(), |work| work.run()), ());
        let host = Actor::on(target.clone(), ());
        assert!(!target.run_until(actor.call(with!([host], move |_| host.is_isolated()))).unwrap());
        assert_eq!(target.hook_calls(), 0);
    });
}

#[test]
fn each_message_to_an_actor_with_a_serial_executor_makes_one_job_during_the_send() {
    with_pool(1, |_| {
        let (executor, log) = (ManualExecutor::new(), Log::new());
        let actor = Actor::builder().executor(executor.clone()).quota(messages(2)).start(());
        for (sent, kind) in (1..=9).zip(SendKind::ALL.into_iter().cycle()) {
            kind.send(&actor, log.note(sent));
            assert_eq!(executor.enqueued(), sent);
        }
        for handled in 1..=9 {
            executor.run_next();
            assert_eq!(log.len(), handled);
        }
        assert_eq!(executor.enqueued(), 9);
    });
}

on_serial_executors!(actors_that_share_an_executor_see_each_senders_order_and_never_overlap);
fn actors_that_share_an_executor_see_each_senders_order_and_never_overlap(stage: &Stage) {
    const EACH: usize = 1_500;
    let (actors, exclusion) = ([(); 3].map(|()| stage.actor(())), Exclusion::new());
    let send_numbers = move |seed| {
        let (log, mut random) = (Log::new(), fastrand::Rng::with_seed(seed));
        for number in 0..EACH {
            let handler = with!([log, exclusion], move |_: &mut ()| exclusion.inside(|| log.push(number)));
            SendKind::ALL[random.usize(..3)].send(&actors[random.usize(..3)], handler);
        }
        (log, exclusion.clone())
    };
    let from_a_thread = thread::spawn(with!([send_numbers], move || send_numbers(1)));
    let from_the_pool = spawn(with!([send_numbers], async move { send_numbers(2) }));
    let from_the_executor = stage.actor(()).call(with!([send_numbers], move |_| send_numbers(3)));
    let senders = [send_numbers(4), from_a_thread.join().unwrap(), wait(from_the_pool), wait(from_the_executor)];
    for (log, exclusion) in senders {
        assert!(log.wait_for(EACH).into_iter().eq(0..EACH));
        exclusion.assert_kept();
    }
}

on_serial_executors!(a_self_send_keeps_its_place_among_sends_to_neighbours);
fn a_self_send_keeps_its_place_among_sends_to_neighbours(stage: &Stage) {
    let (a, b, log) = (stage.actor(()), stage.actor(()), Log::new());
    let send_around = with!([a, log], move |_: &mut ()| {
        for (number, to) in [&a, &b, &a, &a, &b].into_iter().enumerate() {
            to.send(log.note(number)).unwrap();
        }
    });
    a.send(send_around).unwrap();
    assert_eq!(log.wait_for(5), [0, 1, 2, 3, 4]);
}

on_serial_executors!(tasks_on_a_serial_executor_run_in_the_order_spawned);
fn tasks_on_a_serial_executor_run_in_the_order_spawned(stage: &Stage) {
    let log = Log::new();
    for number in 0..500 {
        stage.spawn(with!([log], async move { log.push(number) }));
    }
    assert!(log.wait_for(500).into_iter().eq(0..500));
}

#[test]
fn an_executor_that_reorders_jobs_cannot_reorder_one_actors_messages() {
    with_pool(1, |_| {
        let (executor, log) = (ManualExecutor::new(), Log::new());
        let actor = Actor::on(executor.clone(), ());
        (0..50).for_each(|number| actor.send(log.note(number)).unwrap());
        let mut jobs = executor.take_all();
        fastrand::Rng::with_seed(1).shuffle(&mut jobs);
        jobs.into_iter().for_each(Job::run_synchronously);
        assert!(log.events().into_iter().eq(0..50));
    });
}

#[test]
fn a_thread_executor_that_is_moved_to_another_arc_keeps_its_thread() {
    with_pool(1, |_| {
        let actor = Actor::on(Arc::new(Arc::into_inner(thread_executor("moved")).unwrap()), ());
        for _ in 0..100 {
            assert_eq!(wait(actor.call(|()| thread_name())), "moved");
        }
    });
}

#[test]
fn endless_forwarded_jobs_do_not_keep_a_thread_executor_alive() {
    struct Forwarder(std::sync::Weak<ThreadExecutor>);

    impl TaskExecutor for Forwarder {
        fn enqueue(&self, job: Job) {
            if let Some(thread) = self.0.upgrade() {
                thread.enqueue(job);
            }
        }
    }

    with_pool(1, |_| {
        let (thread, started) = (thread_executor("borrowed"), Gate::new());
        let endless = with!([started], async move {
            started.open();
            loop {
                yield_now().await;
            }
        });
        let task = spawn_on(Arc::new(Forwarder(Arc::downgrade(&thread))), endless);
        started.wait();
        drop(thread);
        assert_eq!(failure(task).kind(), ErrorKind::ExecutorGone);
    });
}

#[test]
fn an_executors_threads_end_with_its_last_user_wherever_that_is_dropped() {
    with_pool(1, |_| {
        let makers: [fn() -> Arc<dyn TaskExecutor>; 2] =
            [|| thread_executor("brief"), || BlockingPool::new(1).unwrap()];
        for make in makers {
            let executor = make();
            let exited = wait(spawn_on(executor.clone(), async { thread_exit() }));
            drop(executor);
            exited.wait();

            // Here the task is the last user, so the last drop is on the executor's own thread.
            let go_on = Gate::new();
            let task = spawn_on(
                make(),
                with!([go_on], async move {
                    go_on.opened().await;
                    thread_exit()
                }),
            );
            go_on.wait_for_a_waiter();
            go_on.open();
            wait(task).wait();
        }
    });
}

#[test]
fn an_actor_keeps_its_thread_executor_running_until_it_ends() {
    with_pool(1, |_| {
        let actor = Actor::on(thread_executor("brief"), ());
        let exited = wait(actor.call(|_| thread_exit()));
        assert!(!wait(actor.call(with!([exited], move |_| exited.is_open()))));
        let release = occupy(&actor);
        drop(actor);
        release.open();
        exited.wait();
    });
}
