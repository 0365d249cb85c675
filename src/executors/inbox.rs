//! The FIFO under `RunLoop` and `ThreadExecutor`.
//!
//! Other threads send jobs through a channel. The thread that drives the inbox keeps its own in a plain queue, behind
//! whatever the channel held at that moment, so the order is still that of the `enqueue` calls.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use crossbeam_channel::{Receiver, Sender};

use crate::schedule::{ExecutorId, context, enqueue_deferred};
use crate::sync::{AtomicBool, BATCH_WAIT, Lock, Spin, fence, spin_until};
use crate::{Job, TaskExecutor};

/// A queue that has grown past this many jobs gives its memory back when it empties.
const KEPT_CAPACITY: usize = 1024;
/// This many jobs in one pause are more than a few callers that wait for their answers.
const FLOOD: usize = 8;
/// A pause that finds no flood then costs each hot message a few nanoseconds.
const WAITS_BETWEEN_PROBES: u32 = 512;

pub(super) struct Inbox {
    /// `None` only rouses the driver.
    sender: Sender<Option<Job>>,
    receiver: Receiver<Option<Job>>,
    /// The driver's queue while nobody drives. It comes before the channel.
    left_over: Lock<VecDeque<Job>>,
    closed: AtomicBool,
}

impl Inbox {
    pub(super) fn new() -> Arc<Self> {
        let (sender, receiver) = crossbeam_channel::unbounded();
        Arc::new(Self { sender, receiver, left_over: Lock::new(VecDeque::new()), closed: AtomicBool::new(false) })
    }

    #[inline(always)]
    fn with_driver<R>(&self, f: impl FnOnce(Option<&Driver>) -> R) -> R {
        context::current().drivers.find(|driver| std::ptr::eq(&*driver.inbox, self), f)
    }

    #[inline]
    pub(super) fn push(&self, job: Job) {
        self.with_driver(|driver| match driver {
            Some(driver) if !self.is_closed() => driver.push(job),
            _ => {
                _ = self.sender.send(Some(job));
                self.drop_jobs_if_closed();
            }
        });
    }

    /// Ends the driver's `wait`, if that is on another thread. On this one it is not waiting.
    pub(super) fn rouse(&self) {
        if self.with_driver(|driver| driver.is_none()) {
            _ = self.sender.send(None);
        }
    }

    /// Leaves out the jobs that a driver on another thread has taken.
    pub(super) fn has_jobs(&self) -> bool {
        !self.receiver.is_empty()
            || !self.left_over.lock().is_empty()
            || self.with_driver(|driver| driver.is_some_and(|driver| !driver.ready.borrow().is_empty()))
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
        self.with_driver(|driver| drop(driver.map(|driver| driver.ready.take())));
        self.drop_jobs_if_closed();
    }

    fn drop_jobs_if_closed(&self) {
        // Pairs with itself: of a thread that adds a job and one that closes, at least one sees the other.
        fence(SeqCst);
        if self.is_closed() {
            let left_over = mem::take(&mut *self.left_over.lock());
            drop(left_over);
            // A driver may still be waiting for its future, and must get the rousing that was meant for it.
            if self.receiver.try_iter().filter(Option::is_none).count() > 0 {
                self.rouse();
            }
        }
    }

    /// Runs `f` as the driver. A nested call shares the outer one's queue.
    pub(super) fn drive<R>(self: &Arc<Self>, executor: ExecutorId, f: impl FnOnce(&Driver) -> R) -> R {
        self.with_driver(|outer| match outer {
            Some(driver) => f(driver),
            None => {
                let ready = RefCell::new(mem::take(&mut *self.left_over.lock()));
                let driver =
                    Driver { executor, inbox: self.clone(), ready, waits_until_pause: WAITS_BETWEEN_PROBES.into() };
                context::current().drivers.push(Some(&driver), || f(&driver))
            }
        })
    }
}

pub(crate) struct Driver {
    executor: ExecutorId,
    inbox: Arc<Inbox>,
    ready: RefCell<VecDeque<Job>>,
    waits_until_pause: Cell<u32>,
}

impl Driver {
    #[inline]
    fn push(&self, job: Job) {
        let mut ready = self.ready.borrow_mut();
        if !self.inbox.receiver.is_empty() {
            self.receive(&mut ready);
        }
        ready.push_back(job);
    }

    /// Moves the jobs that the channel holds now.
    #[inline(never)]
    fn receive(&self, ready: &mut VecDeque<Job>) {
        let channel = &self.inbox.receiver;
        ready.extend(channel.try_iter().take(channel.len()).flatten());
    }

    #[inline]
    pub(super) fn next_job(&self) -> Option<Job> {
        let job = self.ready.borrow_mut().pop_front();
        job.or_else(|| self.inbox.receiver.try_iter().flatten().next())
    }

    /// Whether the running job is this executor's own, and exactly one other waits behind it.
    #[inline]
    pub(crate) fn has_one_job_next(&self) -> bool {
        self.ready.borrow().len() == 1 && context::current().is_job_of(self.executor)
    }

    /// Runs the next job, and those right behind it for the same actor for as long as the caller `would_go_on`. Says how
    /// many it ran.
    #[inline]
    pub(super) fn run_some(&self, executor: &impl TaskExecutor, would_go_on: impl Fn() -> bool) -> usize {
        let Some(job) = self.next_job() else { return 0 };
        let mut ran = 1;
        if self.inbox.is_closed() {
            drop(job);
            return ran;
        }
        job.run_on(executor, &mut |actor| {
            let next = (!self.inbox.is_closed() && would_go_on()).then(|| self.next_job())??;
            if !next.is_message_to(actor) {
                self.ready.borrow_mut().push_front(next);
                return None;
            }
            ran += 1;
            Some(next)
        });
        ran
    }

    /// Waits for a job or a rousing, unless `roused` says that one has been used up already.
    pub(super) fn wait(&self, spin: &mut Spin, roused: impl Fn() -> bool) {
        enqueue_deferred(true);
        if roused() || !self.ready.borrow().is_empty() {
            return;
        }
        self.ready.borrow_mut().shrink_to(KEPT_CAPACITY);
        let (idle_since, receiver) = (Instant::now(), &self.inbox.receiver);
        if !spin.window().is_zero() {
            self.let_batch_grow(idle_since);
        }
        spin_until(idle_since, spin.window(), || !receiver.is_empty());
        let job = receiver.recv().expect("the inbox holds a sender");
        self.ready.borrow_mut().extend(job);
        spin.found_work_after(idle_since.elapsed());
    }

    /// Keeping pace with a flood from another core would fight its sender for every cache line. Only staying away shows
    /// whether there is one.
    fn let_batch_grow(&self, idle_since: Instant) {
        let waits = self.waits_until_pause.get().checked_sub(1).unwrap_or_else(|| {
            spin_until(idle_since, BATCH_WAIT, || false);
            if self.inbox.receiver.len() >= FLOOD { 0 } else { WAITS_BETWEEN_PROBES }
        });
        self.waits_until_pause.set(waits);
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let mut ready = self.ready.take();
        if ready.is_empty() {
            ready.shrink_to(KEPT_CAPACITY);
        }
        *self.inbox.left_over.lock() = ready;
        self.inbox.drop_jobs_if_closed();
    }
}
