//! Setting a system up, and reading its figures.

use crate::prelude::*;

#[test]
fn actors_work_with_no_set_up_at_all() {
    in_child_process(|| {
        assert_eq!(Actor::new(7).call_blocking(|n| *n).unwrap(), 7);
        assert!(same_object(&global_executor(), &ActorSystem::global().enter(global_executor)));
    });
}

#[test]
fn the_global_system_can_be_set_up_only_before_its_first_use() {
    in_child_process(|| {
        ActorSystem::builder().workers(3).build_global().unwrap();
        assert_eq!(kind_of(ActorSystem::builder().workers(1).build_global()), ErrorKind::InvalidConfig);
        assert_eq!(ActorSystem::global().stats().workers.len(), 3);
    });
}

#[test]
fn entering_a_system_nests_and_is_undone_by_a_panic() {
    with_pool(1, |outer| {
        let inner = Stage::new(Kind::Pool(1));
        let is_current = |stage: &Stage| same_object(&global_executor(), &stage.task_executor());
        inner.system.enter(|| assert!(outer.system.enter(|| is_current(outer)) && is_current(&inner)));
        assert!(inner.system.block_on(async { is_current(&inner) }));
        assert!(same_object(&wait(inner.system.spawn(async { global_executor() })), &inner.task_executor()));
        panic_text(|| inner.system.enter(|| panic!("boom")));
        assert!(is_current(outer));
    });
}

#[test]
fn an_actor_stays_with_the_system_that_made_it() {
    with_pool(1, |_| {
        let other = Stage::new(Kind::Pool(1));
        let their_worker = other.run_task(async { thread::current().id() });
        let actor = other.actor(());
        let from_our_worker = spawn(async move { actor.call_inline(|_| thread::current().id()).await.unwrap() });
        assert_eq!(wait(from_our_worker), their_worker);
    });
}

#[test]
fn the_pool_is_as_large_as_the_available_parallelism_and_unpinned() {
    watchdog(|| {
        let workers = ActorSystem::builder().build().unwrap().stats().workers;
        assert_eq!(workers.len(), thread::available_parallelism().unwrap().get());
        assert!(workers.iter().all(|worker| worker.pinned_to.is_none()));
    });
}

#[test]
fn a_setting_that_cannot_work_is_refused_by_name() {
    watchdog(|| {
        let refusals = [
            (ActorSystem::builder().workers(0).build().map(drop), "workers"),
            (ActorSystem::builder().quota(Quota::new(0, Duration::ZERO)).build().map(drop), "quota"),
            (BlockingPool::new(0).map(drop), "max_threads"),
            (ThreadExecutor::new("nul\0inside").map(drop), "name"),
        ];
        for (result, setting) in refusals {
            assert_eq!(kind_of(result.clone()), ErrorKind::InvalidConfig);
            assert_mentions(result.unwrap_err(), &[setting]);
        }
    });
}

#[test]
fn around_workers_wraps_the_whole_life_of_each_named_worker() {
    watchdog(|| {
        let (began, ended) = (Log::new(), Log::new());
        let wrap = with!([began, ended], move |work: Work<'_>| {
            began.push(thread_name());
            work.run();
            ended.push(());
        });
        let system = ActorSystem::builder().workers(2).around_workers(wrap).build().unwrap();
        wait(system.enter(|| spawn(async {})));
        assert!(ended.is_empty());
        system.shutdown(HOUR).unwrap();
        let mut names = began.events();
        names.sort();
        assert_eq!(names, ["onstage-worker-0", "onstage-worker-1"]);
        assert_eq!(ended.len(), 2);
    });
}

#[test]
fn pools_of_any_size_get_the_work_done() {
    for workers in [1, 2, 8, 64] {
        with_pool(workers, |_| {
            let total = Actor::new(0);
            let tasks = [(); 100].map(|()| {
                spawn(with!([total], async move {
                    for _ in 0..10 {
                        total.call(|n| *n += 1).await.unwrap();
                    }
                }))
            });
            tasks.into_iter().for_each(wait);
            assert_eq!(state_of(&total), 1_000);
        });
    }
}

#[test]
fn waking_a_sleeping_worker_is_counted_and_feeding_a_busy_one_is_not() {
    with_pool(1, |stage| {
        let wakeups = || stage.system.stats().wakeups;
        eventually(|| {
            thread::sleep(MILLISECOND);
            in_a_handler(|| ());
            wakeups() > 0
        });
        let release = occupy(&Actor::new(()));
        let before = wakeups();
        (0..100).for_each(|_| Actor::new(()).send(|_| ()).unwrap());
        assert_eq!(wakeups(), before);
        release.open();
    });
}

#[test]
fn the_workers_figures_add_up_to_the_totals() {
    with_quota(3, messages(10), |stage| {
        for kind in SendKind::ALL {
            kind.rally_for(1_000, Actor::new(()), Actor::new(()), || ());
        }
        [(); 100].map(|()| spawn(async {})).into_iter().for_each(wait);
        stage.system.shutdown(HOUR).unwrap();
        let stats = stage.system.stats();
        let sum = |figure: fn(&WorkerStats) -> u64| stats.workers.iter().map(figure).sum::<u64>();
        assert_eq!(stats.workers.len(), 3);
        assert!(sum(|worker| worker.jobs) >= 100 && stats.lazy_handoffs > 0 && stats.tail_handoffs > 0, "{stats:?}");
        assert_eq!(sum(|worker| worker.wakeups), stats.wakeups);
        assert_eq!(sum(|worker| worker.steals), stats.steals);
        assert_eq!((sum(|worker| worker.lazy_handoffs), sum(|worker| worker.tail_handoffs)), stage.handoffs());
    });
}
