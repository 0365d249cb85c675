//! Which executor runs a piece of code.

use crate::prelude::*;

/// Reaches the actor in every way that a task can, and names the threads that the handlers ran on.
async fn every_way_in(actor: Actor<Vec<String>>) -> Vec<String> {
    fn record(threads: &mut Vec<String>) {
        threads.push(thread_name());
    }
    let address = actor.to_ref(|threads, ()| record(threads));
    let mut threads = Vec::new();
    // Collect after each group, so that sends meet both an idle mailbox and a busy one.
    for kind in SendKind::ALL {
        kind.send(&actor, record);
        threads.extend(actor.call(std::mem::take).await.unwrap());
    }
    actor.call(record).await.unwrap();
    actor.call_inline(record).await.unwrap();
    actor.call_async(async |threads| record(threads)).await.unwrap();
    actor.reserve().await.unwrap().send(record).unwrap();
    actor.try_reserve().unwrap().call(record).await.unwrap();
    actor.try_reserve().unwrap().send_lazy(record).unwrap();
    actor.try_reserve().unwrap().send_tail(record).unwrap();
    address.send(()).unwrap();
    address.send_lazy(()).unwrap();
    address.send_tail(()).unwrap();
    address.call(()).await.unwrap();
    threads.extend(actor.call(std::mem::take).await.unwrap());
    assert_eq!(threads.len(), 14);
    threads
}

/// Is suspended in every way, and names the threads that it resumed on.
async fn every_await() -> Vec<String> {
    let mut threads = vec![thread_name()];
    yield_now().await;
    threads.push(thread_name());
    sleep(MILLISECOND).await;
    threads.push(thread_name());

    let (elsewhere, suspended) = (Actor::on(thread_executor("elsewhere"), ()), Gate::new());
    let reply = elsewhere.call(with!([suspended], move |_| suspended.wait()));
    let (reply, ()) = futures_lite::future::zip(reply, async { suspended.open() }).await;
    reply.unwrap();
    threads.push(thread_name());

    let foreign = Gate::new();
    thread::spawn(with!([foreign], move || {
        foreign.wait_for_a_waiter();
        foreign.open();
    }));
    foreign.opened().await;
    threads.push(thread_name());
    threads
}

on_every_executor!(every_kind_of_message_runs_on_the_actors_executor);
fn every_kind_of_message_runs_on_the_actors_executor(stage: &Stage) {
    let actor = stage.actor(Vec::new());
    stage.place.assert_ran(&block_on(every_way_in(actor.clone())));
    stage.place.assert_ran(&wait(spawn(every_way_in(actor.clone()))));
    stage.place.assert_ran(&[actor.call_blocking(|_| thread_name()).unwrap()]);
}

on_serial_executors!(an_actors_executor_wins_over_the_senders_preference);
fn an_actors_executor_wins_over_the_senders_preference(stage: &Stage) {
    let sender = spawn_on(thread_executor("preferred"), every_way_in(stage.actor(Vec::new())));
    stage.place.assert_ran(&wait(sender));
}

on_every_executor!(a_default_actor_runs_where_the_sending_task_prefers);
fn a_default_actor_runs_where_the_sending_task_prefers(stage: &Stage) {
    let actor = Actor::new(Vec::new());
    stage.place.assert_ran(&stage.run_task(every_way_in(actor.clone())));
    Place::named("preferred").assert_ran(&wait(spawn_on(thread_executor("preferred"), every_way_in(actor))));
}

on_every_executor!(a_task_resumes_on_its_preferred_executor_after_every_await);
fn a_task_resumes_on_its_preferred_executor_after_every_await(stage: &Stage) {
    stage.place.assert_ran(&stage.run_task(every_await()));
}

#[test]
fn a_task_that_prefers_nothing_resumes_on_the_global_executor_after_every_await() {
    with_pool(2, |_| Place::POOL.assert_ran(&wait(spawn(every_await()))));
}

on_every_executor!(isolated_code_resumes_on_its_actors_executor_after_every_await);
fn isolated_code_resumes_on_its_actors_executor_after_every_await(stage: &Stage) {
    let actor = stage.actor(());
    stage.place.assert_ran(&wait(actor.call_async(async |_| every_await().await)));
    stage.place.assert_ran(&wait(actor.spawn(|_| every_await())));
}

on_every_executor!(an_async_method_of_a_default_actor_resumes_where_its_caller_prefers);
fn an_async_method_of_a_default_actor_resumes_where_its_caller_prefers(stage: &Stage) {
    let caller = async { Actor::new(()).call_async(async |_| every_await().await).await.unwrap() };
    stage.place.assert_ran(&stage.run_task(caller));
}

#[test]
fn senders_with_different_preferences_each_get_their_own_in_order_and_never_at_once() {
    const EACH: usize = 2_000;
    with_pool(2, |_| {
        let senders: [(Arc<dyn TaskExecutor>, Place); 4] = [
            (global_executor(), Place::POOL),
            (BlockingPool::new(2).unwrap(), Place::BLOCKING),
            (thread_executor("first"), Place::named("first")),
            (OwnThread::new("second"), Place::named("second")),
        ];
        let (actor, exclusion) = (Actor::new([0; 4]), Exclusion::new());
        let mut group = TaskGroup::new();
        for (sender, (executor, place)) in senders.into_iter().enumerate() {
            let (actor, exclusion) = (actor.clone(), exclusion.clone());
            group.spawn_on(executor, async move {
                for number in 0..EACH {
                    let handler = with!([exclusion], move |next: &mut [usize; 4]| {
                        assert!(place.is_here(), "{} is not {place:?}", thread_name());
                        assert_eq!(next[sender], number);
                        exclusion.inside(|| next[sender] += 1);
                    });
                    match number % 8 {
                        0 => actor.call(handler).await.unwrap(),
                        1 => actor.call_inline(handler).await.unwrap(),
                        other => SendKind::ALL[other % 3].send(&actor, handler),
                    }
                }
            });
        }
        while let Some(sender) = block_on(group.join_next()) {
            sender.unwrap();
        }
        assert_eq!(state_of(&actor), [EACH; 4]);
        exclusion.assert_kept();
    });
}

#[test]
fn a_stalled_preferred_executor_stalls_the_mailbox_behind_its_message() {
    with_pool(1, |_| {
        let (stalled, actor, log) = (ManualExecutor::new(), Actor::new(()), Log::new());
        spawn_on(stalled.clone(), with!([actor, log], async move { actor.send(log.note("preferring")).unwrap() }));
        stalled.run_next();
        actor.send(log.note("plain")).unwrap();
        in_a_handler(|| ());
        assert!(log.is_empty());
        stalled.run_all();
        assert_eq!(log.wait_for(2), ["preferring", "plain"]);
    });
}

#[test]
fn futures_driven_by_a_thread_stay_on_it_and_prefer_nothing() {
    async fn check() {
        Place::named("test").assert_ran(&every_await().await);
        assert!(executor_preference().is_none());
        Place::POOL.assert_ran(&every_way_in(Actor::new(Vec::new())).await);
    }
    with_pool(2, |stage| {
        let run_loop = RunLoop::new();
        block_on(check());
        stage.system.block_on(check());
        run_loop.run_until(check());
        run_loop.run_until(run_loop.spawn_local(check())).unwrap();
    });
}

#[test]
fn a_job_goes_through_the_hook_of_the_trait_that_enqueued_it() {
    struct TwoFaced(Arc<ManualExecutor>, Log<&'static str>);
    macro_rules! implement {
        ($role:ident) => {
            impl $role for TwoFaced {
                fn enqueue(&self, job: Job) {
                    $role::enqueue(&*self.0, job);
                }
                fn run_synchronously(&self, work: Work<'_>) {
                    self.1.push(stringify!($role));
                    work.run();
                }
            }
        };
    }
    implement!(SerialExecutor);
    implement!(TaskExecutor);

    with_pool(1, |_| {
        let (queue, hooks) = (ManualExecutor::new(), Log::new());
        let executor = Arc::new(TwoFaced(queue.clone(), hooks.clone()));
        Actor::on(executor.clone(), ()).send(|_| ()).unwrap();
        queue.run_all();
        assert_eq!(hooks.take()[0], "SerialExecutor");
        spawn_on(executor, async {});
        queue.run_all();
        assert_eq!(hooks.take(), ["TaskExecutor"]);
    });
}

on_serial_executors!(a_task_on_an_executor_that_is_also_serial_is_isolated_to_it);
fn a_task_on_an_executor_that_is_also_serial_is_isolated_to_it(stage: &Stage) {
    let actor = stage.actor(7);
    assert!(same_object(&actor.executor().unwrap(), &stage.task_executor()));
    assert_eq!(stage.run_task(async move { actor.assume_isolated(|n| *n) }).unwrap(), 7);
}
