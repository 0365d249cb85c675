//! Replacing the work-stealing pool.

use crate::prelude::*;

/// Uses an actor, a task, a group and a timer, and names the threads that they ran on.
async fn small_program() -> Vec<String> {
    let actor = Actor::new(Vec::new());
    let mut group = TaskGroup::new();
    for kind in SendKind::ALL {
        group.spawn(with!([actor], async move {
            sleep(MILLISECOND).await;
            let task = spawn(async { thread_name() }).await.unwrap();
            let child = thread_name();
            kind.send(&actor, move |threads| threads.extend([task, child, thread_name()]));
        }));
    }
    while let Some(child) = group.join_next().await {
        child.unwrap();
    }
    actor.call(std::mem::take).await.unwrap()
}

fn system_on(executor: Arc<dyn TaskExecutor>) -> ActorSystem {
    ActorSystem::builder().global_executor(executor).build().unwrap()
}

#[test]
fn any_task_executor_can_be_the_global_one() {
    watchdog(|| {
        let executor = OwnThread::new("mine");
        let system = system_on(executor.clone());
        assert!(same_object(&system.enter(global_executor), &executor));
        assert_eq!(system.block_on(small_program()), ["mine"; 9]);
    });
}

#[test]
fn with_a_run_loop_for_the_global_executor_everything_runs_on_one_thread() {
    watchdog(|| {
        let run_loop = RunLoop::new();
        let system = system_on(run_loop.clone());
        assert_eq!(system.enter(|| run_loop.run_until(small_program())), ["test"; 9]);
    });
}

#[test]
fn a_cooperative_loop_does_not_sleep_for_a_timer_while_a_job_is_ready() {
    watchdog(|| {
        let run_loop = RunLoop::new();
        system_on(run_loop.clone()).enter(|| {
            let sleeper = spawn(sleep(HOUR));
            let counter = Actor::new(0);
            let count = spawn(async move {
                for _ in 0..1_000 {
                    counter.send(|n| *n += 1).unwrap();
                    yield_now().await;
                }
                counter.call(|n| *n).await.unwrap()
            });
            assert_eq!(run_loop.run_until(count).unwrap(), 1_000);
            assert!(!sleeper.is_finished());
        });
    });
}

#[test]
fn a_serial_queue_runs_on_its_target_and_by_default_on_the_global_executor() {
    watchdog(|| {
        system_on(OwnThread::new("global")).enter(|| {
            let thread_of = |queue: Arc<SerialQueue>| Actor::on(queue, ()).call_blocking(|_| thread_name()).unwrap();
            assert_eq!(thread_of(SerialQueue::new()), "global");
            assert_eq!(thread_of(SerialQueue::on(thread_executor("target"))), "target");
            assert_eq!(thread_of(SerialQueue::on(SerialQueue::on(thread_executor("nested")))), "nested");
        });
    });
}
