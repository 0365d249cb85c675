//! Two executors of your own: a serial one, which an actor names, and a task executor, which a task prefers.

use std::sync::{Arc, mpsc};
use std::{io, thread};

use onstage::{Actor, Job, SerialExecutor, TaskExecutor};

/// One thread that drains one queue, so one job runs at a time.
struct Queue(mpsc::Sender<Job>);

impl Queue {
    fn start(name: &str) -> io::Result<Arc<Self>> {
        let (sender, jobs) = mpsc::channel();
        thread::Builder::new().name(name.into()).spawn(|| jobs.into_iter().for_each(Job::run_synchronously))?;
        Ok(Arc::new(Self(sender)))
    }
}

impl SerialExecutor for Queue {
    fn enqueue(&self, job: Job) {
        // If the thread is gone the job is dropped, and whoever waits for it gets an error.
        let _ = self.0.send(job);
    }
}

/// A task executor promises no exclusion and no order, only a thread.
struct ThreadPerJob;

impl TaskExecutor for ThreadPerJob {
    fn enqueue(&self, job: Job) {
        let _ = thread::Builder::new().name("one-off".into()).spawn(|| job.run_synchronously());
    }
}

fn thread_name() -> String {
    thread::current().name().unwrap_or("unnamed").into()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let log = Actor::on(Queue::start("my-queue")?, Vec::new());

    let task = onstage::spawn_on(Arc::new(ThreadPerJob), async move {
        let task_thread = thread_name();
        log.send(move |log| log.push(format!("the task ran on {task_thread}")))?;
        log.send(|log| log.push(format!("the actor ran on {}", thread_name())))?;
        log.call(std::mem::take).await
    });

    let lines = onstage::block_on(task)??;
    println!("{}", lines.join("\n"));
    assert_eq!(lines, ["the task ran on one-off", "the actor ran on my-queue"]);
    Ok(())
}
