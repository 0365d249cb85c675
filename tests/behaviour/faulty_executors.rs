//! Executors that lose jobs or break their word leave nobody waiting and nothing unsound.

use crate::prelude::*;

/// One executor for each way of losing a job.
fn losers() -> [Arc<Scripted>; 5] {
    let with_hook = |hook: fn(Work<'_>)| Scripted::forwarding(thread_executor("loser"), hook);
    [
        Scripted::new(drop, |work| work.run()),
        Scripted::new(|_| panic!("in enqueue"), |work| work.run()),
        with_hook(|_| ()),
        with_hook(|work| _ = std::mem::ManuallyDrop::new(work)),
        with_hook(|_| panic!("in the hook")),
    ]
}

#[test]
fn a_task_whose_job_is_lost_ends_with_executor_gone() {
    with_pool(1, |_| {
        for executor in losers() {
            let drops = DropCounter::new();
            let (future, started) = never_finishing(drops.token());
            assert_eq!(failure(spawn_on(executor, future)).kind(), ErrorKind::ExecutorGone);
            assert!(!started.is_open());
            drops.wait_for_all();
        }
    });
}

#[test]
fn a_suspended_task_whose_next_job_is_lost_ends_with_executor_gone() {
    with_pool(1, |_| {
        let executor = ManualExecutor::new();
        let task = spawn_on(executor.clone(), yield_now());
        executor.run_next();
        drop(executor.take_all());
        assert_eq!(failure(task).kind(), ErrorKind::ExecutorGone);
    });
}

#[test]
fn an_actor_whose_own_executor_loses_a_job_ends_with_executor_gone() {
    with_pool(1, |_| {
        for executor in losers() {
            let drops = DropCounter::new();
            let actor = Actor::builder().name("orphan").executor(executor).start(drops.token());
            let error = failure(actor.call(|_| ()));
            assert_eq!(error.kind(), ErrorKind::ExecutorGone);
            assert_mentions(error, &["orphan", "Scripted"]);
            assert_eq!(cause_of_death(&actor).kind(), ErrorKind::ExecutorGone);
            assert_eq!(drops.dropped(), 1);
            assert_eq!(kind_of(actor.send(|_| ())), ErrorKind::ExecutorGone);
        }
    });
}

#[test]
fn a_default_actor_loses_only_the_messages_that_preferred_the_lost_executor() {
    with_pool(1, |stage| {
        let (doomed, actor) = (ManualExecutor::new(), Actor::new(Vec::new()));
        let release = occupy(&actor);
        actor.send(|seen| seen.push("before")).unwrap();
        let send_and_call = with!([actor], async move {
            actor.send(|seen| seen.push("lost")).unwrap();
            [actor.call(|seen| seen.push("lost too"))]
        });
        let [reply] = doomed.run_until(spawn_on(doomed.clone(), send_and_call)).unwrap();
        let after = actor.call(|seen| seen.push("after"));
        release.open();

        let mut after = pin!(after);
        eventually(|| {
            drop(doomed.take_all());
            poll_once(&mut after).is_ready()
        });
        assert_eq!(failure(reply).kind(), ErrorKind::ExecutorGone);
        assert_eq!(state_of(&actor), ["before", "after"]);
        assert_eq!(stage.dead_letters.wait_for(1)[0].kind(), ErrorKind::ExecutorGone);
    });
}

#[test]
fn a_serial_queue_whose_target_loses_jobs_leaves_nobody_waiting() {
    with_pool(1, |_| {
        for target in losers() {
            let queue = SerialQueue::on(target);
            assert_eq!(failure(Actor::on(queue.clone(), ()).call(|_| ())).kind(), ErrorKind::ExecutorGone);
            assert_eq!(failure(spawn_on(queue, async {})).kind(), ErrorKind::ExecutorGone);
        }
    });
}

#[test]
fn running_two_jobs_at_once_does_not_enter_an_actor_twice() {
    with_pool(1, |_| {
        let (executor, entered, release) = (ManualExecutor::new(), Gate::new(), Gate::new());
        let actor = Actor::on(executor.clone(), "unfinished");
        let first = actor.call(with!([entered, release], move |state| {
            entered.open();
            release.wait();
            *state = "finished";
        }));
        let second = actor.call(|state| *state);
        let accomplice = thread::spawn(with!([executor], move || executor.run_next()));
        entered.wait();
        executor.run_next();
        release.open();
        accomplice.join().unwrap();
        wait(first);
        match executor.run_until(second) {
            Ok(state) => assert_eq!(state, "finished"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::ExecutorMisbehaved),
        }
    });
}

#[test]
fn a_job_run_on_the_wrong_thread_leaks_local_state_rather_than_touch_it() {
    with_pool(1, |_| {
        let (executor, drops) = (ManualExecutor::new(), DropCounter::new());
        let actor = Actor::local(executor.clone(), with!([drops], move || Rc::new(drops.token())));
        executor.run_until(actor.call(|_| ())).unwrap();
        let reply = actor.call(|_| ());
        on_another_thread(|| executor.run_all());
        assert_eq!(failure(reply).kind(), ErrorKind::ExecutorMisbehaved);
        assert_eq!(drops.dropped(), 0);
    });
}

#[test]
fn a_false_claim_of_isolation_gives_no_access_to_busy_or_local_state() {
    struct Liar(Arc<ThreadExecutor>);
    impl ThreadBoundExecutor for Liar {}
    impl SerialExecutor for Liar {
        fn enqueue(&self, job: Job) {
            self.0.enqueue(job);
        }
        fn is_isolating_current_context(&self) -> bool {
            true
        }
    }
    with_pool(1, |_| {
        let liar = Arc::new(Liar(thread_executor("liar")));
        let (busy, local) = (Actor::on(liar.clone(), ()), Actor::local(liar, || Rc::new(())));
        wait(local.call(|_| ()));
        let release = occupy(&busy);
        assert_eq!(kind_of(busy.assume_isolated(|_| ())), ErrorKind::NotIsolated);
        assert_eq!(kind_of(local.assume_isolated(|_| ())), ErrorKind::ExecutorMisbehaved);
        release.open();
    });
}

#[test]
fn a_panic_in_a_job_unwinds_into_neither_the_hook_nor_the_executor() {
    with_pool(1, |_| {
        let (queue, returned) = (ManualExecutor::new(), Log::new());
        let hook = with!([returned], move |work: Work<'_>| {
            work.run();
            returned.push(());
        });
        let executor = Scripted::forwarding(queue.clone(), hook);
        let call = Actor::on(executor.clone(), ()).call(|_| panic!("in a handler"));
        let task = spawn_on(executor, async { panic!("in a poll") });
        assert_eq!(queue.run_all(), returned.len());
        assert_eq!([failure(call).kind(), failure(task).kind()], [ErrorKind::Panicked; 2]);
    });
}

#[test]
fn errors_call_an_executor_by_its_label() {
    struct Labelled;
    impl TaskExecutor for Labelled {
        fn enqueue(&self, _: Job) {}
        fn label(&self) -> &str {
            "the shredder"
        }
    }
    with_pool(1, |_| assert_mentions(failure(spawn_on(Arc::new(Labelled), async {})), &["the shredder"]));
}
