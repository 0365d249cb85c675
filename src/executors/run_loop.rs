use std::cell::RefCell;
use std::fmt;
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::inbox::{Driver, Inbox};
use super::serial_and_task_executor;
use crate::schedule::{ExecutorId, context};
use crate::sync::{AtomicBool, Lock, Spin};
use crate::system::SystemRef;
use crate::task::{Launch, Rare};
use crate::thread_bound::ThreadId;
use crate::unwind::catch;
use crate::{Job, JoinHandle, ThreadBoundExecutor, os};

static MAIN: OnceLock<Arc<RunLoop>> = OnceLock::new();

/// The run loop of the process's main thread. Its jobs wait until that thread drives it.
pub fn main_executor() -> Arc<RunLoop> {
    MAIN.get_or_init(|| RunLoop::bound_to(None)).clone()
}

/// If the main executor has jobs and is not being driven: a number that changes each time that it is.
pub(crate) fn unattended_main_loop() -> Option<u64> {
    let main = MAIN.get()?;
    let drives = main.drives.load(Relaxed);
    (drives.is_multiple_of(2) && main.inbox.has_jobs()).then_some(drives)
}

/// An executor on a thread that someone else owns: serial, task and thread-bound, first in first out.
///
/// Drive it with [`run_until`](Self::run_until), or from a foreign event loop with [`on_wake`](Self::on_wake) and
/// [`run_pending`](Self::run_pending). A handler may drive it too, as a modal dialog does.
pub struct RunLoop {
    this: Weak<Self>,
    inbox: Arc<Inbox>,
    /// The main executor learns it when the main thread first comes by.
    thread: OnceLock<ThreadId>,
    is_main: bool,
    on_wake: Lock<Option<Arc<dyn Fn() + Send + Sync>>>,
    /// A wake is outstanding, or there is nobody to call. Both sides swap it, so a job is never missed by both.
    wake_requested: CachePadded<AtomicBool>,
    /// Goes up when driving starts and when it ends.
    drives: AtomicU64,
}

impl RunLoop {
    /// A run loop that is bound to the calling thread, and closes when that exits.
    pub fn new() -> Arc<Self> {
        struct CloseAtExit(RefCell<Vec<Weak<RunLoop>>>);

        impl Drop for CloseAtExit {
            fn drop(&mut self) {
                self.0.take().iter().filter_map(Weak::upgrade).for_each(|run_loop| run_loop.close());
            }
        }

        thread_local!(static OWNED: CloseAtExit = const { CloseAtExit(RefCell::new(Vec::new())) });
        let run_loop = Self::bound_to(Some(ThreadId::current()));
        let listed = OWNED.try_with(|owned| {
            let mut owned = owned.0.borrow_mut();
            owned.retain(|earlier| earlier.strong_count() > 0);
            owned.push(run_loop.this.clone());
        });
        if listed.is_err() {
            run_loop.close();
        }
        run_loop
    }

    fn bound_to(thread: Option<ThreadId>) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            inbox: Inbox::new(),
            thread: thread.map_or_else(OnceLock::new, OnceLock::from),
            is_main: thread.is_none(),
            on_wake: Lock::new(None),
            wake_requested: AtomicBool::new(true).into(),
            drives: AtomicU64::new(0),
        })
    }

    /// Runs jobs until `future` is ready, and sleeps while there are none. The future prefers no executor.
    ///
    /// # Panics
    /// On any thread but the loop's.
    #[track_caller]
    pub fn run_until<F: Future>(&self, future: F) -> F::Output {
        self.assert_own_thread("run_until");
        let signal = Arc::new(Signal { woken: AtomicBool::new(true), inbox: self.inbox.clone() });
        let (waker, mut future, mut spin) = (Waker::from(signal.clone()), pin!(future), Spin::new());
        let is_woken = || signal.woken.load(Relaxed);
        self.drive(|driver| {
            loop {
                let mut poll = || future.as_mut().poll(&mut Context::from_waker(&waker));
                if is_woken()
                    && signal.woken.swap(false, Acquire)
                    && let Poll::Ready(output) = context::current().blocking(&mut poll)
                {
                    return output;
                }
                if driver.run_some(self, || !is_woken()) == 0 {
                    driver.wait(&mut spin, is_woken);
                }
            }
        })
    }

    /// For a foreign event loop: runs ready jobs for about `budget`, and says how many ran. It never waits, runs at
    /// least one job if there is one, and asks for another wake if it leaves any behind. A handler that opens a modal
    /// loop of the host's should have that call this once as it starts, for the jobs that were queued already.
    ///
    /// # Panics
    /// On any thread but the loop's.
    #[track_caller]
    pub fn run_pending(&self, budget: Duration) -> usize {
        self.assert_own_thread("run_pending");
        if self.on_wake.lock().is_some() {
            self.wake_requested.swap(false, AcqRel);
        }
        let start = Instant::now();
        self.drive(|driver| {
            let (mut ran, has_time) = (0, || start.elapsed() < budget);
            while (ran == 0 || has_time())
                && let more @ 1.. = driver.run_some(self, has_time)
            {
                ran += more;
            }
            ran
        })
    }

    /// For a foreign event loop: `wake` asks it to call [`run_pending`](Self::run_pending), from any thread.
    ///
    /// However many jobs arrive, it is not called again until `run_pending` starts. It replaces the one set before.
    pub fn on_wake(&self, wake: impl Fn() + Send + Sync + 'static) {
        let wake = Arc::new(wake);
        let earlier = self.on_wake.lock().replace(wake);
        drop(earlier);
        self.wake_requested.swap(false, AcqRel);
        self.request_wake_if_needed();
    }

    /// Starts a task that need not be `Send`. It stays on this loop, and prefers no executor.
    ///
    /// # Panics
    /// On any thread but the loop's.
    #[track_caller]
    pub fn spawn_local<F: Future + 'static>(&self, future: F) -> JoinHandle<F::Output> {
        self.assert_own_thread("spawn_local");
        let mut launch = Launch::new(SystemRef::current());
        launch.rare = Some(Box::new(Rare { executor: self.this.upgrade().map(|this| this as _), ..Rare::default() }));
        launch.spawn_here(future)
    }

    /// Drops the queued jobs and all later ones, so that their actors and tasks end with `ExecutorGone`.
    pub fn close(&self) {
        self.inbox.close();
    }

    /// Takes a job, as both executor traits do.
    pub fn enqueue(&self, job: Job) {
        if self.is_main && self.drives.load(Relaxed).is_multiple_of(2) {
            let system = job.with_target(|system, _| SystemRef::new(system));
            self.inbox.push(job);
            system.watchdog.watch_main_loop(&system);
        } else {
            self.inbox.push(job);
        }
        // A flag that this thread sees raised cannot be lowered by another thread's `run_pending`.
        if !(self.wake_requested.load(Relaxed) && self.thread.get() == Some(&ThreadId::current())) {
            self.request_wake();
        }
    }

    fn drive<R>(&self, f: impl FnOnce(&Driver) -> R) -> R {
        /// Also runs if the future of `run_until` panics.
        struct Leave<'a>(&'a RunLoop, u64);

        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.drives.fetch_add(self.1, Relaxed);
                self.0.request_wake_if_needed();
            }
        }

        let step = u64::from(self.drives.load(Relaxed).is_multiple_of(2));
        self.drives.fetch_add(step, Relaxed);
        let _leave = Leave(self, step);
        self.inbox.drive(ExecutorId::of(self), f)
    }

    fn request_wake_if_needed(&self) {
        if self.inbox.has_jobs() {
            self.request_wake();
        }
    }

    fn request_wake(&self) {
        if !self.wake_requested.swap(true, AcqRel) && !self.inbox.is_closed() {
            let wake = self.on_wake.lock().clone();
            if catch(|| wake.map(|wake| wake())).is_err() {
                self.wake_requested.store(false, Release);
            }
        }
    }

    fn is_own_thread(&self) -> bool {
        let here = ThreadId::current();
        self.thread
            .get()
            .map_or_else(|| os::is_main_thread() && *self.thread.get_or_init(|| here) == here, |&own| own == here)
    }

    #[track_caller]
    fn assert_own_thread(&self, method: &str) {
        let (executor, thread) = match self.is_main {
            true => ("the main executor", "the main thread"),
            false => ("a `RunLoop`", "the thread that made it"),
        };
        assert!(self.is_own_thread(), "`{method}` was called on another thread, but {executor} runs only on {thread}");
    }
}

serial_and_task_executor!(RunLoop, label: |this| if this.is_main { "main" } else { "RunLoop" }, isolating: this.is_own_thread());

impl ThreadBoundExecutor for RunLoop {}

impl fmt::Debug for RunLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunLoop")
            .field("main", &self.is_main)
            .field("has_jobs", &self.inbox.has_jobs())
            .field("closed", &self.inbox.is_closed())
            .finish()
    }
}

/// Wakes the future of `run_until`.
struct Signal {
    woken: AtomicBool,
    inbox: Arc<Inbox>,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.woken.swap(true, Release) {
            self.inbox.rouse();
        }
    }
}
