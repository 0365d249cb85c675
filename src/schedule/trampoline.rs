//! Keeps the stack flat where handling one job leads to another: an executor that runs jobs inside `enqueue`, or a
//! dropped actor that owned the next one.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;

use super::ExecutorId;
use crate::Job;
use crate::sync::Stack;

/// Deep enough that ordinary nesting happens on the spot, and shallow enough for a small stack in a debug build.
const MOST_NESTED: u32 = 8;

/// One call under way, with the jobs that must wait until it returns.
pub(super) struct Trampoline {
    /// The executor whose `enqueue` is under way. It may hold its own lock, so it is never entered twice.
    executor: Cell<Option<ExecutorId>>,
    depth: u32,
    /// Seldom needed, and a pointer is quicker to set up and to drop.
    deferred: OnceCell<Box<RefCell<VecDeque<Job>>>>,
}

impl Trampoline {
    /// Gives `job` to `now`, or leaves it to a call further up the stack. Jobs left to this call go to `later`.
    #[inline]
    pub(super) fn bounce(
        stack: &Stack<Self>,
        executor: Option<ExecutorId>,
        job: Job,
        now: impl FnOnce(Job),
        later: fn(&Self, Job),
    ) {
        let depth = stack.top(|outer| outer.map_or(0, |outer| outer.depth + 1));
        let is_same_executor = |call: &Self| executor.is_some() && call.executor.get() == executor;
        let must_wait = depth > 0 && stack.any(is_same_executor);
        if must_wait || depth == MOST_NESTED {
            let defer = |call: Option<&Self>| {
                call.expect("it was just seen").deferred.get_or_init(Box::default).borrow_mut().push_back(job)
            };
            return if must_wait { stack.find(is_same_executor, defer) } else { stack.top(defer) };
        }
        let call = Self { executor: Cell::new(executor), depth, deferred: OnceCell::new() };
        stack.push(Some(&call), || {
            now(job);
            while let Some(job) = call.take_deferred(|_| true) {
                later(&call, job);
            }
        });
    }

    #[inline]
    pub(super) fn take_deferred(&self, wanted: impl Fn(&Job) -> bool) -> Option<Job> {
        let mut deferred = self.deferred.get()?.borrow_mut();
        let index = deferred.iter().position(wanted)?;
        deferred.remove(index)
    }

    pub(super) fn now_enqueues_on(&self, executor: ExecutorId) {
        self.executor.set(Some(executor));
    }
}
