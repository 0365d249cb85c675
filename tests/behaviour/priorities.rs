//! Task priorities.

use crate::prelude::*;

const RISING: [Priority; 3] = [Priority::Low, Priority::Normal, Priority::High];

fn spawn_with<T: Send + 'static>(priority: Priority, task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    TaskBuilder::new().priority(priority).spawn(task)
}

/// Runs `task` by hand, and gives the priority of every job that it led to on its executor.
fn priorities_of_jobs<F>(priority: Priority, task: impl FnOnce(Arc<ManualExecutor>) -> F) -> Vec<Priority>
where
    F: Future<Output = ()> + Send + 'static,
{
    let executor = ManualExecutor::new();
    let task = TaskBuilder::new().priority(priority).executor(executor.clone()).spawn(task(executor.clone()));
    let mut priorities = Vec::new();
    while let Some(job) = executor.take_next() {
        priorities.push(job.priority());
        job.run_synchronously();
    }
    wait(task);
    priorities
}

#[test]
fn every_poll_of_a_task_has_its_priority() {
    with_pool(1, |_| {
        for priority in RISING {
            assert_eq!(priorities_of_jobs(priority, |_| yield_now()), [priority; 2]);
        }
    });
}

#[test]
fn group_children_inherit_the_priority() {
    with_pool(1, |_| {
        for priority in RISING {
            let parent = async {
                let mut group = TaskGroup::new();
                group.spawn(async {});
                group.join_next().await.unwrap().unwrap();
            };
            assert_eq!(priorities_of_jobs(priority, |_| parent), [priority; 3]);
        }
    });
}

#[test]
fn the_jobs_that_a_tasks_messages_make_have_its_priority() {
    with_pool(1, |_| {
        for priority in RISING {
            let mut kept = None;
            let priorities = priorities_of_jobs(priority, |executor| {
                let actors = kept.insert([Actor::on(executor, ()), Actor::new(())]).clone();
                async move { actors.iter().for_each(|actor| actor.send(|_| ()).unwrap()) }
            });
            assert_eq!(priorities, [priority; 3]);
        }
    });
}

#[test]
fn the_priority_is_normal_unless_set() {
    with_pool(1, |_| {
        let executor = ManualExecutor::new();
        let actor = Actor::on(executor.clone(), ());
        actor.send(|_| ()).unwrap();
        spawn_on(executor.clone(), async {});
        assert_eq!(executor.take_all().iter().map(Job::priority).collect::<Vec<_>>(), [Priority::Normal; 2]);
    });
}

#[test]
fn the_pool_prefers_higher_priorities() {
    const EACH: usize = 20;
    fn spawn_lowest_first(log: &Log<Priority>) {
        for priority in RISING.into_iter().flat_map(|priority| [priority; EACH]) {
            spawn_with(priority, with!([log], async move { log.push(priority) }));
        }
    }
    #[track_caller]
    fn assert_highest_first_on_the_whole(log: &Log<Priority>) {
        let order = log.wait_for(3 * EACH);
        let lateness = RISING.map(|priority| (0..order.len()).filter(|&at| order[at] == priority).sum::<usize>());
        assert!(lateness.is_sorted_by(|lower, higher| lower > higher), "{order:?}");
    }
    with_pool(1, |_| {
        let (from_inside, from_outside) = (Log::new(), Log::new());
        in_a_handler(with!([from_inside], move || spawn_lowest_first(&from_inside)));
        assert_highest_first_on_the_whole(&from_inside);

        let release = occupy(&Actor::new(()));
        spawn_lowest_first(&from_outside);
        release.open();
        assert_highest_first_on_the_whole(&from_outside);
    });
}

#[test]
fn higher_priorities_do_not_starve_lower_ones() {
    with_pool(1, |_| {
        for priority in [Priority::High, Priority::High, Priority::Normal, Priority::Normal] {
            spawn_with(priority, async {
                loop {
                    yield_now().await;
                }
            });
        }
        for priority in RISING {
            wait(spawn_with(priority, yield_now()));
        }
    });
}

on_every_executor!(priority_never_reorders_a_mailbox);
fn priority_never_reorders_a_mailbox(stage: &Stage) {
    let (actor, senders) = (stage.actor(Vec::new()), thread_executor("senders"));
    let release = occupy(&actor);
    for priority in RISING {
        let send = with!([actor], async move { actor.send(move |order| order.push(priority)).unwrap() });
        wait(TaskBuilder::new().priority(priority).executor(senders.clone()).spawn(send));
    }
    release.open();
    assert_eq!(state_of(&actor), RISING);
}
