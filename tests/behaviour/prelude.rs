//! The imports and shorthands that every topic uses.

pub use std::future::pending;
pub use std::pin::pin;
pub use std::rc::Rc;
pub use std::sync::Arc;
pub use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
pub use std::task::{Context, Poll, Waker};
pub use std::thread;
pub use std::time::{Duration, Instant};

pub use onstage::*;
pub use parking_lot::Mutex;

pub use crate::support::*;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const HOUR: Duration = Duration::from_secs(3600);

/// Blocks on a future that must succeed.
#[track_caller]
pub fn wait<T>(future: impl Future<Output = Result<T, Error>>) -> T {
    block_on(future).unwrap()
}

/// Blocks on a future that must fail.
#[track_caller]
pub fn failure<T>(future: impl Future<Output = Result<T, Error>>) -> Error {
    block_on(future).map(drop).expect_err("this should have failed")
}

/// Waits for an actor that must fail, and gives the cause.
#[track_caller]
pub fn cause_of_death<T: 'static>(actor: &Actor<T>) -> Error {
    match block_on(actor.stopped()) {
        Exit::Failed(error) => error,
        exit => panic!("the actor should have failed, but was {exit:?}"),
    }
}

/// The actor's state, after the messages sent so far.
#[track_caller]
pub fn state_of<T: Clone + Send + 'static>(actor: &Actor<T>) -> T {
    actor.call_blocking(|state| state.clone()).unwrap()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    for word in words {
        assert!(text.contains(word), "{word:?} is missing from {text:?}");
    }
}

pub fn thread_executor(name: &str) -> Arc<ThreadExecutor> {
    ThreadExecutor::new(name).unwrap()
}

pub fn on_another_thread<R: Send>(code: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(code).join().unwrap())
}

pub fn same_object<A: ?Sized, B: ?Sized>(a: &Arc<A>, b: &Arc<B>) -> bool {
    std::ptr::addr_eq(Arc::as_ptr(a), Arc::as_ptr(b))
}

/// A quota that the clock plays no part in, so that schedules are exact.
pub const fn messages(count: u32) -> Quota {
    Quota::new(count, Duration::ZERO)
}

/// Keeps the actor, and the thread it is on, inside a handler until the returned gate opens.
pub fn occupy<T: 'static>(actor: &Actor<T>) -> Gate {
    occupy_then(actor, |_| ())
}

/// The same, with `last_words` as the end of that handler.
pub fn occupy_then<T: 'static>(actor: &Actor<T>, last_words: impl FnOnce(&mut T) + Send + 'static) -> Gate {
    let (entered, release) = (Gate::new(), Gate::new());
    actor
        .send(with!([entered, release], move |state| {
            entered.open();
            release.wait();
            last_words(state);
        }))
        .unwrap();
    entered.wait();
    release
}

/// Runs `code` as a handler of a fresh default actor, and waits for its result.
#[track_caller]
pub fn in_a_handler<R: Send + 'static>(code: impl FnOnce() -> R + Send + 'static) -> R {
    Actor::new(()).call_blocking(|_| code()).unwrap()
}

/// Owns `value` and never finishes. The gate opens at its first poll.
pub fn never_finishing<V>(value: V) -> (impl Future<Output = ()>, Gate) {
    let started = Gate::new();
    let future = with!([started], async move {
        let _value = value;
        started.open();
        pending().await
    });
    (future, started)
}

fn waker_that(wake: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Callback<F>(F);
    impl<F: Fn()> std::task::Wake for Callback<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }
    Arc::new(Callback(wake)).into()
}

/// Polls a future that must not be ready, and has its wake-up call `wake`.
#[track_caller]
pub fn suspend<F: Future + Unpin>(future: &mut F, wake: impl Fn() + Send + Sync + 'static) {
    let poll = std::pin::Pin::new(future).poll(&mut Context::from_waker(&waker_that(wake)));
    assert!(poll.is_pending(), "this should not have been ready");
}

/// Has the timer thread call `wake` soon, unless the result is dropped first.
pub fn call_from_the_timer_thread(wake: impl Fn() + Send + Sync + 'static) -> impl Send {
    let waker = waker_that(wake);
    loop {
        let mut nap = Box::pin(sleep(5 * MILLISECOND));
        // A sleep that is over before its first poll wakes nobody.
        if nap.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            return nap;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendKind {
    Common,
    Lazy,
    Tail,
}

impl SendKind {
    pub const ALL: [SendKind; 3] = [SendKind::Common, SendKind::Lazy, SendKind::Tail];

    #[track_caller]
    pub fn send<T: 'static>(self, to: &Actor<T>, handler: impl FnOnce(&mut T) + Send + 'static) {
        self.try_send(to, handler).unwrap();
    }

    pub fn try_send<T: 'static>(
        self,
        to: &Actor<T>,
        handler: impl FnOnce(&mut T) + Send + 'static,
    ) -> Result<(), Error> {
        match self {
            SendKind::Common => to.send(handler),
            SendKind::Lazy => to.send_lazy(handler),
            SendKind::Tail => to.send_tail(handler),
        }
    }

    /// Bounces one message between two actors, which may be the same, for as long as `on_hop` returns true.
    pub fn rally(self, to: Actor<()>, next: Actor<()>, mut on_hop: impl FnMut() -> bool + Send + 'static) {
        // A refusal, once an actor has stopped, just ends the rally.
        let _ = self.try_send(&to.clone(), move |_| {
            if on_hop() {
                self.rally(next, to, on_hop);
            }
        });
    }

    /// Waits for a rally of exactly `hops` messages.
    pub fn rally_for(self, hops: usize, to: Actor<()>, next: Actor<()>, mut on_hop: impl FnMut() + Send + 'static) {
        let (done, mut left) = (Gate::new(), hops);
        let count_down = with!([done], move || {
            on_hop();
            left -= 1;
            if left == 0 {
                done.open();
            }
            left > 0
        });
        self.rally(to, next, count_down);
        done.wait();
    }
}
