//! A rayon pool as a `TaskExecutor`. A task that prefers it runs there after every await, and so do the default actors
//! that it calls, so their parallel iterators use that pool and leave the global executor free.

use std::sync::Arc;

use onstage::{Actor, Error, Job, TaskExecutor};
use rayon::prelude::*;

struct Rayon(rayon::ThreadPool);

impl TaskExecutor for Rayon {
    fn enqueue(&self, job: Job) {
        // In FIFO order, so that a task that yields goes behind the others.
        self.0.spawn_fifo(|| job.run_synchronously());
    }
}

fn collatz_steps(start: u64) -> usize {
    std::iter::successors(Some(start), |&n| (n > 1).then(|| if n % 2 == 0 { n / 2 } else { 3 * n + 1 })).count() - 1
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = rayon::ThreadPoolBuilder::new().thread_name(|index| format!("rayon-{index}")).build()?;
    let record = Actor::new((0, 0));

    let search = onstage::spawn_on(Arc::new(Rayon(pool)), async move {
        for first in (1..100_000).step_by(25_000) {
            let best = (first..first + 25_000).into_par_iter().map(|n| (collatz_steps(n), n)).max().unwrap_or_default();
            let update = record.call(move |record| {
                *record = best.max(*record);
                assert!(rayon::current_thread_index().is_some());
                println!("on {}: the record is {record:?}", std::thread::current().name().unwrap_or("?"));
            });
            update.await?;
        }
        Ok::<_, Error>(record)
    });

    let (steps, start) = onstage::block_on(search)??.call_blocking(|record| *record)?;
    println!("the longest Collatz chain up to 100000 starts at {start} and takes {steps} steps");
    assert_eq!((start, steps), (77_031, 350));
    Ok(())
}
