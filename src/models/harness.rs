//! What the models share.
//!
//! Loom's threads take turns on one real thread. Any of them may touch a [`Journal`], as loom checks each access, and
//! the thread that [`race`] starts may borrow from its caller, which joins it.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{Write, stderr};
use std::pin::pin;
use std::sync::{Arc, Once};
use std::task::{Context, Poll, Waker};
use std::{mem, panic, process, thread};

use loom::sync::Mutex;

use crate::sync::UnsafeCell;
use crate::{Actor, ActorSystem, Job, SerialExecutor, TaskExecutor};

thread_local! {
    static IN_MODEL: Cell<bool> = const { Cell::new(false) };
    static SPAWNED_GO_FIRST: Cell<bool> = const { Cell::new(false) };
}

/// Explores the schedules of `model` that have up to this many preemptions.
///
/// Loom varies a schedule where an access conflicts with the last one before it, so a thread's own load hides an
/// earlier load by another. The search is therefore made twice, from opposite first schedules: see [`head_start`].
pub(crate) fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    static HOOK: Once = Once::new();
    HOOK.call_once(abort_on_panics_in_models);
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    IN_MODEL.set(true);
    let model = Arc::new(model);
    for spawned_go_first in [false, true] {
        SPAWNED_GO_FIRST.set(spawned_go_first);
        let model = model.clone();
        builder.check(move || model());
    }
    IN_MODEL.set(false);
}

/// In the second search, lets the threads that were just spawned go first.
pub(crate) fn head_start() {
    if SPAWNED_GO_FIRST.get() {
        loom::thread::yield_now();
    }
}

/// Loom reports a data race by panicking, and the library would contain that as it does a handler's panic.
fn abort_on_panics_in_models() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if IN_MODEL.get() {
            _ = writeln!(stderr(), "\nthe model {} {panic}", thread::current().name().unwrap_or_default());
            process::abort();
        }
        usual(panic);
    }));
}

/// Checks `model` in a system whose jobs it runs by hand. Every actor and task must be freed once they have all run.
pub(super) fn check_system(preemptions: usize, model: impl Fn(&Arc<Manual>) + Send + Sync + 'static) {
    check(preemptions, move || {
        let (jobs, system) = manual_system();
        system.enter(|| model(&jobs));
        jobs.run_all();
        drop(system);
        assert_eq!(Arc::strong_count(&jobs), 1, "an actor or a task was never freed");
    });
}

pub(super) fn manual_system() -> (Arc<Manual>, ActorSystem) {
    let jobs = Arc::new(Manual(Mutex::default()));
    (jobs.clone(), ActorSystem::builder().global_executor(jobs).build().unwrap())
}

/// Runs `here` on this thread and `there` on another.
pub(super) fn race<A, B>(here: impl FnOnce() -> A, there: impl FnOnce() -> B) -> (A, B) {
    let mut theirs = None;
    let there: Box<dyn FnOnce() + '_> = Box::new(|| theirs = Some(there()));
    // SAFETY: the thread is joined before its borrows end, as a panic aborts. Loom's threads all share one real one.
    let thread = loom::thread::spawn(unsafe { mem::transmute::<Box<dyn FnOnce() + '_>, Box<dyn FnOnce()>>(there) });
    head_start();
    let ours = here();
    thread.join().unwrap();
    (ours, theirs.unwrap())
}

/// The output of a future that must be ready by now.
#[track_caller]
pub(super) fn ready<F: Future>(future: F) -> F::Output {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("the future was left waiting"),
    }
}

/// An executor whose jobs run on whichever threads ask, even as a serial one.
pub(super) struct Manual(Mutex<VecDeque<Job>>);

impl Manual {
    /// Says whether there was a job.
    pub(super) fn run_one(&self) -> bool {
        let job = self.0.lock().unwrap().pop_front();
        job.map(Job::run_synchronously).is_some()
    }

    pub(super) fn run_all(&self) {
        while self.run_one() {}
    }

    /// Runs `f`, and then every job.
    pub(super) fn run_after<R>(&self, f: impl FnOnce() -> R) -> R {
        let output = f();
        self.run_all();
        output
    }
}

impl TaskExecutor for Manual {
    fn enqueue(&self, job: Job) {
        self.0.lock().unwrap().push_back(job);
    }
}

impl SerialExecutor for Manual {
    fn enqueue(&self, job: Job) {
        TaskExecutor::enqueue(self, job);
    }
}

/// A list of events with no synchronisation of its own, so a model fails unless the library orders every use of it.
#[derive(Clone)]
pub(super) struct Journal(Arc<Events>);

struct Events(UnsafeCell<Vec<&'static str>>);

// SAFETY: loom's threads take turns, and it panics before an access that is not ordered after the last.
unsafe impl Sync for Events {}

impl Journal {
    pub(super) fn new() -> Self {
        Self(Arc::new(Events(UnsafeCell::new(Vec::new()))))
    }

    pub(super) fn note(&self, event: &'static str) {
        // SAFETY: see `Events`.
        unsafe { &mut *self.0.0.get() }.push(event);
    }

    pub(super) fn events(&self) -> Vec<&'static str> {
        // SAFETY: see `Events`.
        unsafe { &*self.0.0.get() }.clone()
    }
}

/// An actor's state, an answer or a task's local, which notes its own drop.
pub(super) struct Witness(Journal);

impl Witness {
    pub(super) fn new() -> (Self, Journal) {
        let journal = Journal::new();
        (Self(journal.clone()), journal)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.note("dropped");
    }
}

/// A message that notes `event`.
pub(super) fn note(event: &'static str) -> impl FnOnce(&mut Witness) + Send {
    move |witness| witness.0.note(event)
}

pub(super) fn default_actor() -> (Actor<Witness>, Journal) {
    let (state, journal) = Witness::new();
    (Actor::new(state), journal)
}

pub(super) fn serial_actor(executor: Arc<dyn SerialExecutor>) -> (Actor<Witness>, Journal) {
    let (state, journal) = Witness::new();
    (Actor::on(executor, state), journal)
}

/// An actor with room for one message.
pub(super) fn bounded_actor() -> (Actor<Witness>, Journal) {
    let (state, journal) = Witness::new();
    // The name makes its extras now. Loom would not see the `OnceLock` pass them from one thread to another.
    (Actor::builder().name("bounded").capacity(1).start(state), journal)
}
