use onstage::{Job, SerialExecutor};

struct Twice;

impl SerialExecutor for Twice {
    fn enqueue(&self, job: Job) {
        job.run_synchronously();
        job.run_synchronously();
    }
}

fn main() {}
