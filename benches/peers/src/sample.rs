//! One run's result, and the clock that takes it.

use std::time::Instant;

use cpu_time::ProcessTime;

#[derive(Clone, Copy)]
pub struct Sample {
    /// In the row's unit, which is mostly nanoseconds of wall time per operation. Less is better.
    pub value: f64,
    /// Nanoseconds of CPU time per operation, over all threads.
    pub cpu: f64,
}

pub struct Clock {
    cpu: ProcessTime,
    wall: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { cpu: ProcessTime::now(), wall: Instant::now() }
    }

    pub fn stop(self, operations: u64) -> Sample {
        let (wall, cpu) = (self.wall.elapsed(), self.cpu.elapsed());
        Sample { value: wall.as_nanos() as f64 / operations as f64, cpu: cpu.as_nanos() as f64 / operations as f64 }
    }
}

/// The value that `percent` of `values` do not exceed.
pub fn percentile(percent: usize, values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(50, values)
}
