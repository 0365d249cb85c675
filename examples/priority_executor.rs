//! A task executor that reads `Job::priority` and always runs the most urgent job. The built-in pool is gentler: it
//! prefers high priorities, but never starves the low ones.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, mpsc};

use onstage::{Job, Priority, TaskBuilder, TaskExecutor};

#[derive(Default)]
struct StrictPriority {
    queues: Mutex<BTreeMap<Priority, VecDeque<Job>>>,
}

impl StrictPriority {
    /// Releases the lock before the job runs, since a job may enqueue more.
    fn most_urgent(&self) -> Option<Job> {
        self.queues.lock().unwrap().values_mut().rev().find_map(VecDeque::pop_front)
    }
}

impl TaskExecutor for StrictPriority {
    fn enqueue(&self, job: Job) {
        self.queues.lock().unwrap().entry(job.priority()).or_default().push_back(job);
    }
}

fn main() {
    let executor = Arc::new(StrictPriority::default());
    let (log, steps) = mpsc::channel();

    for (name, priority) in [("backup", Priority::Low), ("index", Priority::Normal), ("keypress", Priority::High)] {
        let log = log.clone();
        TaskBuilder::new().name(name).priority(priority).executor(executor.clone()).spawn(async move {
            for step in 1..=2 {
                log.send(format!("{name} {step}")).unwrap();
                // The task comes back to the same executor, with the same priority.
                onstage::yield_now().await;
            }
        });
    }

    while let Some(job) = executor.most_urgent() {
        job.run_synchronously();
    }

    let steps: Vec<_> = steps.try_iter().collect();
    println!("{}", steps.join(", "));
    assert_eq!(steps, ["keypress 1", "keypress 2", "index 1", "index 2", "backup 1", "backup 2"]);
}
