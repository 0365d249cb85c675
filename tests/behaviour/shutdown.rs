//! Ending a system.

use crate::prelude::*;

on_every_executor!(shutdown_takes_sends_as_usual_until_the_system_is_quiet);
fn shutdown_takes_sends_as_usual_until_the_system_is_quiet(stage: &Stage) {
    let hops = Log::new();
    let (a, b, hop) = (stage.actor(()), stage.actor(()), hops.clone());
    stage.spawn(async move {
        sleep(5 * MILLISECOND).await;
        SendKind::Common.rally(a, b, move || {
            hop.push(());
            hop.len() < 5_000
        });
    });
    stage.system.shutdown(Duration::MAX).unwrap();
    assert_eq!((hops.len(), stage.dead_letters.len()), (5_000, 0));
}

on_every_executor!(shutdown_waits_for_a_suspended_method_and_for_blocking_work);
fn shutdown_waits_for_a_suspended_method_and_for_blocking_work(stage: &Stage) {
    let method = stage.actor(()).call_async(async |_| sleep(5 * MILLISECOND).await);
    let mut blocking = spawn_blocking(|| thread::sleep(10 * MILLISECOND));
    stage.system.shutdown(HOUR).unwrap();
    assert!(matches!(poll_once(&mut blocking), Poll::Ready(Ok(()))));
    wait(method);
}

on_every_executor!(after_the_grace_period_tasks_are_cancelled_and_reported);
fn after_the_grace_period_tasks_are_cancelled_and_reported(stage: &Stage) {
    let drops = DropCounter::new();
    let [(plain, plain_started), (isolated, isolated_started)] = [(); 2].map(|()| never_finishing(drops.token()));
    let tasks = [stage.spawn(plain), stage.actor(()).spawn(|_| isolated), stage.spawn(sleep(HOUR))];
    [plain_started, isolated_started].iter().for_each(Gate::wait);
    let start = Instant::now();
    assert_mentions(stage.system.shutdown(5 * MILLISECOND).unwrap_err(), &["task"]);
    assert!(start.elapsed() >= 5 * MILLISECOND);
    let [plain, isolated, sleeper] = tasks.map(|task| failure(task).kind());
    assert_eq!([plain, isolated], [ErrorKind::Cancelled; 2]);
    assert!(matches!(sleeper, ErrorKind::Cancelled | ErrorKind::Stopped));
    drops.wait_for_all();
}

on_every_executor!(shutdown_ends_work_that_never_goes_quiet);
fn shutdown_ends_work_that_never_goes_quiet(stage: &Stage) {
    let drops = DropCounter::new();
    for kind in SendKind::ALL {
        kind.rally(stage.actor(()), stage.actor(()), {
            let token = drops.token();
            move || {
                let _travels_with_the_message = &token;
                true
            }
        });
    }
    stage.system.shutdown(5 * MILLISECOND).unwrap_err();
    drops.wait_for_all();
}

on_every_executor!(shutdown_wakes_every_waiter);
fn shutdown_wakes_every_waiter(stage: &Stage) {
    let (actor, (body, started)) = (stage.builder().capacity(1).start(()), never_finishing(()));
    let suspended = actor.call_async(async |_| body.await);
    started.wait();
    let (queued, waiting_for_room) = (actor.call(|_| ()), actor.call(|_| ()));
    let (mut reserve, mut stopped, mut nap) = (pin!(actor.reserve()), pin!(actor.stopped()), pin!(sleep(HOUR)));
    let woken = [(); 3].map(|()| Gate::new());
    suspend(&mut reserve, with!([woken], move || woken[0].open()));
    suspend(&mut stopped, with!([woken], move || woken[1].open()));
    suspend(&mut nap, with!([woken], move || woken[2].open()));

    stage.system.shutdown(Duration::ZERO).unwrap_err();
    woken.iter().for_each(Gate::wait);
    failure(suspended);
    assert_eq!(
        [failure(queued), failure(waiting_for_room), failure(reserve)].map(|e| e.kind()),
        [ErrorKind::Stopped; 3]
    );
    block_on(stopped);
}

#[test]
fn shutdown_joins_the_systems_threads() {
    with_pool(1, |stage| {
        let exits = [in_a_handler(thread_exit), wait(spawn_blocking(thread_exit))];
        stage.system.shutdown(HOUR).unwrap();
        assert!(exits.iter().all(Gate::is_open));
    });
}

#[test]
fn dropping_the_system_is_a_shutdown_whatever_handles_remain() {
    watchdog(|| {
        let system = ActorSystem::builder().workers(1).build().unwrap();
        let (future, started) = never_finishing(());
        let (actor, task, _pool) = system.enter(|| (Actor::new(()), spawn(future), global_executor()));
        let exited = wait(actor.call(|_| thread_exit()));
        started.wait();
        drop(system);
        exited.wait();
        assert_eq!(failure(task).kind(), ErrorKind::Cancelled);
        assert_eq!(kind_of(actor.send(|_| ())), ErrorKind::Stopped);
    });
}

#[test]
fn a_system_can_be_shut_down_or_dropped_by_its_own_worker() {
    watchdog(|| {
        for end in [|system: ActorSystem| drop(system.shutdown(5 * MILLISECOND)), drop] {
            let system = ActorSystem::builder().workers(2).build().unwrap();
            let exited = system.enter(|| Actor::new(())).call(move |_| {
                end(system);
                thread_exit()
            });
            wait(exited).wait();
        }
    });
}

on_every_executor!(a_handler_that_never_returns_is_reported_and_not_waited_for);
fn a_handler_that_never_returns_is_reported_and_not_waited_for(stage: &Stage) {
    let actor = stage.builder().name("stuck").start(());
    let release = occupy(&actor);
    let behind = actor.call(|_| ());
    assert_eq!(kind_of(stage.system.shutdown(MILLISECOND)), ErrorKind::TimedOut);
    release.open();
    assert_eq!(failure(behind).kind(), ErrorKind::Stopped);
}

on_every_executor!(after_shutdown_sends_and_spawns_fail_with_stopped);
fn after_shutdown_sends_and_spawns_fail_with_stopped(stage: &Stage) {
    let [sent_to, called] = [(); 2].map(|()| stage.actor(()));
    stage.system.shutdown(HOUR).unwrap();
    let errors = [
        sent_to.send(|_| ()).unwrap_err(),
        stage.actor(()).send_tail(|_| ()).unwrap_err(),
        called.call_blocking(|_| ()).unwrap_err(),
        failure(spawn(async {})),
        failure(stage.spawn(async {})),
        failure(spawn_blocking(|| ())),
    ];
    assert_eq!(errors.map(|error| error.kind()), [ErrorKind::Stopped; 6]);
    stage.system.shutdown(HOUR).expect("a second shutdown has nothing to do");
}

on_every_executor!(idle_actors_end_at_their_next_send_or_last_drop);
fn idle_actors_end_at_their_next_send_or_last_drop(stage: &Stage) {
    let drops = DropCounter::new();
    let [sent_to, dropped] = [(); 2].map(|()| stage.actor(drops.token()));
    stage.system.shutdown(HOUR).unwrap();
    sent_to.send(|_| ()).unwrap_err();
    drop(dropped);
    drops.wait_for_all();
    block_on(sent_to.stopped());
}

on_every_executor!(sends_that_race_a_shutdown_are_each_handled_refused_or_reported);
fn sends_that_race_a_shutdown_are_each_handled_refused_or_reported(stage: &Stage) {
    let (handled, drops) = (Log::new(), DropCounter::new());
    let send_until_refused = || {
        let actor = stage.actor(handled.clone());
        let send = |token: Token| {
            actor.send(move |handled| {
                handled.push(());
                drop(token);
            })
        };
        while send(drops.token()).is_ok() {
            thread::yield_now();
        }
    };
    thread::scope(|scope| {
        (0..3).for_each(|_| _ = scope.spawn(send_until_refused));
        handled.wait_for(100);
        let _ = stage.system.shutdown(Duration::ZERO);
    });
    drops.wait_for_all();
    eventually(|| handled.len() + 3 + stage.dead_letters.len() == drops.made());
}

#[test]
fn shutdown_spares_other_systems_on_a_shared_executor() {
    with_pool(1, |_| {
        let (shared, other) = (thread_executor("shared"), Stage::new(Kind::Pool(1)));
        let (ours, theirs) = (Actor::on(shared.clone(), 7), other.system.enter(|| Actor::on(shared, 7)));
        other.system.shutdown(HOUR).unwrap();
        assert_eq!(kind_of(theirs.send(|_| ())), ErrorKind::Stopped);
        assert_eq!(state_of(&ours), 7);
    });
}

#[test]
fn shutting_down_the_global_system_is_allowed_and_final() {
    in_child_process(|| {
        assert_eq!(state_of(&Actor::new(7)), 7);
        ActorSystem::global().shutdown(HOUR).unwrap();
        assert_eq!(kind_of(Actor::new(()).send(|_| ())), ErrorKind::Stopped);
        assert_eq!(failure(spawn(async {})).kind(), ErrorKind::Stopped);
        assert_eq!(kind_of(ActorSystem::builder().build_global()), ErrorKind::InvalidConfig);
    });
}

fn system_of_one_worker() -> ActorSystem {
    ActorSystem::builder().workers(1).on_stall(|_| ()).build().unwrap()
}

#[test]
fn a_call_behind_a_handler_that_never_returns_fails_after_the_shutdown() {
    watchdog(|| {
        let system = system_of_one_worker();
        let actor = system.enter(|| Actor::on(thread_executor("stuck"), ()));
        let release = occupy(&actor);
        let behind = actor.call(|_| ());
        assert_eq!(system.shutdown(Duration::ZERO).unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(failure(behind).kind(), ErrorKind::Stopped);
        release.open();
        block_on(actor.stopped());
        assert_eq!(system.stats().dead_letters, 0, "its caller was told");
    });
}

#[test]
fn a_blocked_thread_of_the_system_that_waits_for_room_is_woken() {
    watchdog(|| {
        let (system, waiting) = (system_of_one_worker(), Gate::new());
        let actor = system.enter(|| Actor::builder().capacity(1).start(()));
        let _permit = actor.try_reserve().unwrap();
        let blocked = system.enter(|| {
            spawn_blocking(with!([waiting], move || {
                let reply = actor.call(|_| ());
                waiting.open();
                block_on(reply)
            }))
        });
        waiting.wait();
        drop(system);
        assert_eq!(wait(blocked).unwrap_err().kind(), ErrorKind::Stopped);
    });
}

#[test]
fn reserves_that_gave_up_at_a_shutdown_keep_the_stack_flat_when_room_comes() {
    in_child_process(|| {
        let system = system_of_one_worker();
        let actor = system.enter(|| Actor::builder().capacity(1).start(()));
        let permit = actor.try_reserve().unwrap();
        let mut line: Vec<_> = (0..20_000).map(|_| actor.reserve()).collect();
        drop(system);
        line.iter_mut().for_each(|reserve| assert!(poll_once(reserve).is_pending()));
        line.into_iter().for_each(|reserve| assert_eq!(failure(reserve).kind(), ErrorKind::Stopped));
        drop(permit);
    });
}

#[test]
fn a_shutdown_does_not_wait_for_the_task_that_calls_it() {
    watchdog(|| {
        let system = Arc::new(system_of_one_worker());
        let task = system.spawn(with!([system], async move {
            yield_now().await;
            system.shutdown(HOUR)
        }));
        wait(task).unwrap();
    });
}

#[test]
fn a_shutdown_drives_a_global_run_loop_of_its_own_thread() {
    watchdog(|| {
        let system = ActorSystem::builder().global_executor(RunLoop::new()).build().unwrap();
        let (quick, endless) = (system.spawn(async { 7 }), system.spawn(pending::<()>()));
        assert_eq!(system.shutdown(Duration::ZERO).unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(wait(quick), 7);
        assert_eq!(failure(endless).kind(), ErrorKind::Cancelled);
    });
}
