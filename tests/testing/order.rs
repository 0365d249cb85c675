//! What a seed may reorder, and what it may not.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use onstage::testing::Simulation;
use onstage::{
    Actor, BlockingPool, Quota, RunLoop, SerialExecutor, SerialQueue, TaskExecutor, TaskGroup, ThreadExecutor,
    block_on, main_executor, sleep, spawn, spawn_blocking, spawn_on, yield_now,
};
use parking_lot::Mutex;

use crate::in_many_orders;
use crate::support::{ManualExecutor, watchdog};

#[derive(Clone, Default)]
struct Trace(Arc<Mutex<String>>);

impl Trace {
    fn mark<T>(&self, letter: char) -> impl FnOnce(&mut T) + Send + use<T> {
        let trace = self.clone();
        move |_| trace.0.lock().push(letter)
    }
}

fn trace_of(seed: u64, test: impl AsyncFn(Trace)) -> String {
    let trace = Trace::default();
    Simulation::new().run(seed, test(trace.clone())).unwrap();
    trace.0.lock().clone()
}

fn all_traces(test: impl AsyncFn(Trace) + Send + 'static) -> Vec<String> {
    watchdog(move || (0..300).map(|seed| trace_of(seed, &test)).collect::<BTreeSet<_>>().into_iter().collect())
}

fn send_two_each(trace: &Trace, first: &Actor<()>, second: &Actor<()>) {
    for (actor, letter) in [(first, 'a'), (second, 'x'), (first, 'b'), (second, 'y')] {
        actor.send(trace.mark(letter)).unwrap();
    }
}

const EVERY_MERGE: [&str; 6] = ["abxy", "axby", "axyb", "xaby", "xayb", "xyab"];

#[test]
fn seeds_reach_every_merge_of_two_mailboxes_and_nothing_else() {
    assert_eq!(all_traces(async |trace| send_two_each(&trace, &Actor::new(()), &Actor::new(()))), EVERY_MERGE);
}

#[test]
fn an_actors_own_quota_hides_no_order() {
    let greedy = || Actor::builder().quota(Quota::new(0, Duration::from_secs(3600))).start(());
    assert_eq!(all_traces(async move |trace| send_two_each(&trace, &greedy(), &greedy())), EVERY_MERGE);
}

#[test]
fn actors_on_different_serial_executors_interleave() {
    let on_queue = || Actor::on(SerialQueue::new(), ());
    assert_eq!(all_traces(async move |trace| send_two_each(&trace, &on_queue(), &on_queue())), EVERY_MERGE);
}

#[test]
fn actors_that_share_a_serial_executor_keep_the_senders_order() {
    let makers: [fn() -> Arc<dyn SerialExecutor>; 4] =
        [|| SerialQueue::new(), || ThreadExecutor::new("shared").unwrap(), || RunLoop::new(), || main_executor()];
    for make in makers {
        let traces = all_traces(async move |trace| {
            let shared = make();
            send_two_each(&trace, &Actor::on(shared.clone(), ()), &Actor::on(shared, ()));
        });
        assert_eq!(traces, ["axby"]);
    }
}

#[test]
fn tasks_keep_their_order_on_a_serial_queue_but_not_on_a_pool() {
    let spawn_two = |trace: Trace, executor: Arc<dyn TaskExecutor>| {
        for mark in [trace.mark('a'), trace.mark('b')] {
            spawn_on(executor.clone(), async { mark(&mut ()) });
        }
    };
    assert_eq!(all_traces(async move |trace| spawn_two(trace, SerialQueue::new())), ["ab"]);
    assert_eq!(all_traces(async move |trace| spawn_two(trace, BlockingPool::new(2).unwrap())), ["ab", "ba"]);
}

async fn a_bit_of_everything(trace: Trace) {
    let actors = [Actor::new(()), Actor::on(SerialQueue::new(), ()), Actor::builder().capacity(1).start(())];
    let mut group = TaskGroup::new();
    for (index, letter) in ('a'..='l').enumerate() {
        let (actor, trace) = (actors[index % 3].clone(), trace.clone());
        group.spawn(async move {
            sleep(Duration::from_millis(index as u64 % 2)).await;
            actor.call_inline(trace.mark(letter)).await.unwrap();
            yield_now().await;
            spawn_blocking(move || trace.mark(letter)(&mut ())).await.unwrap();
        });
    }
    while let Some(outcome) = group.join_next().await {
        outcome.unwrap();
    }
}

#[test]
fn a_seed_gives_the_same_order_again_on_any_thread() {
    let traces = || (0..30).map(|seed| trace_of(seed, a_bit_of_everything)).collect::<Vec<_>>();
    let first = watchdog(traces);
    assert_eq!(watchdog(move || (traces(), traces())), (first.clone(), first.clone()));
    assert_eq!(first.iter().collect::<BTreeSet<_>>().len(), first.len(), "seeds differ");
}

#[test]
fn every_executor_runs_on_the_calling_thread() {
    in_many_orders(async || {
        let (here, whereabouts) = (thread::current().id(), || thread::current().id());
        let local = Actor::local(ThreadExecutor::new("local").unwrap(), move || Rc::new(whereabouts()));
        assert_eq!(local.call(|made_on| **made_on).await.unwrap(), here);
        assert_eq!(Actor::on(main_executor(), ()).call(move |()| whereabouts()).await.unwrap(), here);
        assert_eq!(spawn(async move { whereabouts() }).await.unwrap(), here);
        assert_eq!(spawn_blocking(whereabouts).await.unwrap(), here);
        assert_eq!(RunLoop::new().spawn_local(async move { whereabouts() }).await.unwrap(), here);
    });
}

#[test]
fn a_users_executor_keeps_its_hook_and_its_isolation_but_gets_no_jobs() {
    in_many_orders(async || {
        let executor = ManualExecutor::new();
        let (first, second) = (Actor::on(executor.clone(), ()), Actor::on(executor.clone(), 7));
        let read = with!([second], move |(): &mut ()| second.assume_isolated(|n| *n));
        assert_eq!(first.call(read).await.unwrap().unwrap(), 7);
        assert_eq!((executor.hook_calls(), executor.enqueued()), (1, 0));
    });
}

#[test]
fn blocking_calls_keep_the_simulation_going() {
    in_many_orders(async || {
        let counter = Actor::new(0);
        let add = with!([counter], move || {
            block_on(sleep(Duration::from_secs(60)));
            counter.call_blocking(|n| *n += 1).unwrap();
        });
        let adders: Vec<_> = (0..3).map(|_| spawn_blocking(add.clone())).collect();
        for adder in adders {
            adder.await.unwrap();
        }
        assert_eq!(counter.call_blocking(|n| *n).unwrap(), 3);
    });
}

#[test]
fn thousands_of_blocked_jobs_do_not_overflow_the_stack() {
    let test = async {
        let sleepers: Vec<_> = (0..5000).map(|_| spawn_blocking(|| block_on(sleep(Duration::from_secs(1))))).collect();
        for sleeper in sleepers {
            sleeper.await.unwrap();
        }
    };
    watchdog(|| Simulation::new().run(0, test)).unwrap();
}

#[test]
fn a_serial_executor_starts_nothing_while_its_job_is_blocked() {
    let traces = all_traces(async |trace| {
        let shared = ThreadExecutor::new("blocked").unwrap();
        let (first, second, mark) = (Actor::on(shared.clone(), ()), Actor::on(shared, ()), trace.mark('a'));
        let slow = |state: &mut ()| {
            block_on(sleep(Duration::from_secs(1)));
            mark(state);
        };
        first.send(slow).unwrap();
        second.call(trace.mark('b')).await.unwrap();
    });
    assert_eq!(traces, ["ab"]);
}

#[test]
fn all_that_a_run_leaves_behind_is_dropped() {
    watchdog(|| {
        let token = Arc::new(());
        let test = async {
            let actor = Actor::on(SerialQueue::new(), token.clone());
            actor.send_every(Duration::from_secs(1), |_| {});
            actor.spawn(async |_| std::future::pending::<()>().await);
            let held = token.clone();
            spawn(async move {
                while Arc::strong_count(&held) > 0 {
                    yield_now().await;
                }
            });
        };
        Simulation::new().run(0, test).unwrap();
        assert_eq!(Arc::strong_count(&token), 1);
    });
}
