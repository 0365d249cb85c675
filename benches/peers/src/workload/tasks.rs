//! Tasks with no actors.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{crowd, triangle};
use crate::library::Runtime;
use crate::sample::{Clock, Sample};

const SPAWN_BATCH: u64 = 1000;
const YIELDING_TASKS: u64 = 200;

pub async fn spawn_and_join<R: Runtime>(size: u64) -> Sample {
    in_batches(SPAWN_BATCH, size, |batch| join_in_order(batch, |number| R::spawn(async move { number }))).await
}

/// Starts jobs 1 to `batch`, then awaits each in turn and sums their results.
pub async fn join_in_order<F: Future<Output = u64>>(batch: u64, start: impl Fn(u64) -> F) -> u64 {
    let handles: Vec<F> = (1..=batch).map(start).collect();
    let mut sum = 0;
    for handle in handles {
        sum += handle.await;
    }
    sum
}

/// Times `size` items, `batch` at a time. `run(n)` must come back with 1 + 2 + … + n.
pub async fn in_batches<F: Future<Output = u64>>(batch: u64, size: u64, run: impl Fn(u64) -> F) -> Sample {
    let batch = batch.min(size);
    let clock = Clock::start();
    for _ in 0..size / batch {
        assert_eq!(run(batch).await, triangle(batch));
    }
    clock.stop(size / batch * batch)
}

pub async fn yield_in_turn<R: Runtime>(size: u64) -> Sample {
    let total = Arc::new(AtomicU64::new(0));
    let work = |share| {
        let total = total.clone();
        async move {
            for _ in 0..share {
                R::yield_now().await;
            }
            total.fetch_add(share, Relaxed);
        }
    };
    let (clock, yields) = crowd::<R, _>(YIELDING_TASKS, size, work).await;
    assert_eq!(total.load(Relaxed), yields);
    clock.stop(yields)
}
