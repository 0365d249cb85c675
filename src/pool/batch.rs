//! Many jobs from one thread outside the pool, such as the timers', handed over under one lock.

use std::cell::RefCell;
use std::mem;
use std::sync::{Arc, Weak};

use super::Pool;
use crate::schedule::context;
use crate::{Job, Priority};

/// Enough to make the lock negligible, and few enough that the workers soon have something to do.
const LARGEST_BATCH: usize = 128;

#[derive(Default)]
pub(crate) struct Batch(RefCell<(Weak<Pool>, Vec<Job>)>);

impl Batch {
    /// Holds back the jobs that `wake` gives to pools. It must be quick, and must not wait for them.
    pub(crate) fn collect(wake: impl FnOnce()) {
        let batch = Self::default();
        context::current().batch.set(Some(&batch), wake);
        batch.flush();
    }

    pub(super) fn add(&self, pool: &Pool, job: Job) {
        let is_full_or_elsewhere =
            |(to, jobs): &(Weak<_>, Vec<_>)| jobs.len() == LARGEST_BATCH || !to.ptr_eq(&pool.this);
        if is_full_or_elsewhere(&self.0.borrow()) {
            self.flush();
            self.0.borrow_mut().0 = pool.this.clone();
        }
        self.0.borrow_mut().1.push(job);
    }

    fn flush(&self) {
        let (pool, jobs): (Option<Arc<Pool>>, _) = {
            let (to, jobs) = &mut *self.0.borrow_mut();
            (to.upgrade(), mem::take(jobs))
        };
        if let Some(pool) = pool {
            // A closed pool drops them, and the jobs that this leads to must not come back here.
            context::current().batch.set(None, || pool.lobby.push(jobs, Priority::Normal));
        }
    }
}
