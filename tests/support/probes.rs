//! Ways to hold code still and to see what it did. Every clone of a probe is the same probe.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Debug;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Waker};
use std::thread::{self, ThreadId};

use onstage::{Error, ErrorKind};
use parking_lot::{Condvar, Mutex};

/// Opens once and stays open. Threads and futures can both wait for it.
#[derive(Clone, Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    openings: Log<()>,
    wakers: Log<Waker>,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.openings.push(());
        self.0.wakers.take().into_iter().for_each(Waker::wake);
    }

    pub fn is_open(&self) -> bool {
        !self.0.openings.is_empty()
    }

    /// Blocks the thread.
    pub fn wait(&self) {
        self.0.openings.wait_for(1);
    }

    pub fn opened(&self) -> impl Future<Output = ()> + Send + Unpin + use<> {
        let gate = self.clone();
        poll_fn(move |context| {
            // A waker left in an open gate would keep its task's memory.
            if !gate.is_open() {
                gate.0.wakers.push(context.waker().clone());
            }
            if gate.is_open() { Poll::Ready(()) } else { Poll::Pending }
        })
    }

    /// Blocks until some future is suspended on `opened`, so that opening the gate really wakes it.
    pub fn wait_for_a_waiter(&self) {
        self.0.wakers.wait_for(1);
    }
}

/// Events in the order they happened.
pub struct Log<T>(Arc<(Mutex<Vec<T>>, Condvar)>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn push(&self, event: T) {
        self.0.0.lock().push(event);
        self.0.1.notify_all();
    }

    pub fn len(&self) -> usize {
        self.0.0.lock().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.0.lock())
    }
}

impl<T: Clone> Log<T> {
    pub fn events(&self) -> Vec<T> {
        self.wait_for(0)
    }

    /// Blocks until there are at least `count` events, and returns all there are.
    pub fn wait_for(&self, count: usize) -> Vec<T> {
        let mut events = self.0.0.lock();
        self.0.1.wait_while(&mut events, |events| events.len() < count);
        events.clone()
    }
}

impl<T: Send + 'static> Log<T> {
    /// A handler, for any actor, that logs `event`.
    pub fn note<S>(&self, event: T) -> impl FnOnce(&mut S) + Send + use<S, T> {
        let log = self.clone();
        move |_| log.push(event)
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self::new()
    }
}

/// Hands out tokens, and records the thread on which each is dropped.
#[derive(Clone, Default)]
pub struct DropCounter {
    made: Arc<AtomicUsize>,
    drops: Log<ThreadId>,
}

impl DropCounter {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn token(&self) -> Token {
        self.made.fetch_add(1, SeqCst);
        Token(self.drops.clone())
    }

    pub fn made(&self) -> usize {
        self.made.load(SeqCst)
    }

    pub fn dropped(&self) -> usize {
        self.drops.len()
    }

    /// The thread of each drop so far.
    pub fn threads(&self) -> Vec<ThreadId> {
        self.drops.events()
    }

    /// Blocks until every token made so far is dropped, checks that none was dropped twice, and says where they were.
    pub fn wait_for_all(&self) -> Vec<ThreadId> {
        let threads = self.drops.wait_for(self.made());
        assert_eq!(threads.len(), self.made(), "a value was dropped twice");
        threads
    }
}

pub struct Token(Log<ThreadId>);

impl Debug for Token {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("Token")
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.0.push(thread::current().id());
    }
}

/// A value whose destructor is a closure.
pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(destructor: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(destructor)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|destructor| destructor());
    }
}

/// Notices two pieces of code being `inside` at once.
#[derive(Clone, Default)]
pub struct Exclusion {
    occupied: Arc<AtomicBool>,
    broken: Arc<AtomicBool>,
}

impl Exclusion {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn inside<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.occupied.swap(true, SeqCst) {
            self.broken.store(true, SeqCst);
        }
        // Stay a moment, or an intruder would rarely be caught.
        (0..16).for_each(|_| std::hint::spin_loop());
        let result = work();
        self.occupied.store(false, SeqCst);
        result
    }

    #[track_caller]
    pub fn assert_kept(&self) {
        assert!(!self.broken.load(SeqCst), "two were inside at once");
    }
}

/// Notices a stack that grows from one reading to the next.
#[derive(Clone, Default)]
pub struct StackGauge(Arc<Mutex<HashMap<ThreadId, usize>>>);

impl StackGauge {
    /// Room for a few frames of difference, and far short of an overflow.
    const TOLERANCE: usize = 64 * 1024;

    pub fn new() -> Self {
        Self::default()
    }

    /// Panics if the stack is much deeper than at this thread's first reading.
    pub fn assert_flat(&self) {
        let marker = 0_u8;
        let here = std::hint::black_box(&raw const marker).addr();
        let first = *self.0.lock().entry(thread::current().id()).or_insert(here);
        assert!(first.abs_diff(here) < Self::TOLERANCE, "the stack keeps growing");
    }
}

/// Runs `destructor` among this thread's thread-local destructors.
pub fn on_thread_exit(destructor: impl FnOnce() + Send + 'static) {
    thread_local!(static DESTRUCTORS: RefCell<Vec<OnDrop>> = const { RefCell::new(Vec::new()) });
    DESTRUCTORS.with_borrow_mut(|destructors| destructors.push(OnDrop::new(destructor)));
}

/// A gate that opens when this thread ends.
pub fn thread_exit() -> Gate {
    let exited = Gate::new();
    on_thread_exit(with!([exited], move || exited.open()));
    exited
}

pub fn thread_name() -> String {
    thread::current().name().unwrap_or_default().to_owned()
}

/// Polls with a waker that does nothing.
pub fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(Waker::noop()))
}

/// The kind of an error that must be one.
#[track_caller]
pub fn kind_of<T>(result: Result<T, Error>) -> ErrorKind {
    result.map(drop).expect_err("this should have failed").kind()
}

/// The message of a panic that must happen.
#[track_caller]
pub fn panic_text<R>(code: impl FnOnce() -> R) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(code)).map(drop).expect_err("this should have panicked");
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(payload) => payload.downcast::<&str>().expect("a panic with a message").to_string(),
    }
}
