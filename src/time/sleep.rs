use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, mem};

use futures_core::Stream;
use pin_project_lite::pin_project;

use super::timers::Key;
use super::{Moment, Set, Timers};
use crate::system::SystemRef;
use crate::{Error, ErrorKind};

/// A clock read is a quarter of what a sleep costs, and most that are this long are cancelled.
const LONG: Duration = Duration::from_secs(1);

/// Waits until `duration` has passed since this call.
///
/// It is never early, and is late by up to a sixteenth of its length (30 µs at least, a millisecond at most) plus the
/// kernel's delay. Dropping it frees its memory at once. A sleep of zero yields once.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep::new(SystemRef::current(), duration)
}

/// The future of [`sleep`].
#[must_use = "a sleep does nothing unless it is awaited"]
pub struct Sleep {
    system: SystemRef,
    deadline: Moment,
    bucket: Moment,
    /// Its place in the bucket, once it has waited.
    key: Option<Key>,
    /// Its system was shut down, and it waits on the process's timers.
    orphaned: bool,
    /// It has no length, and has not yielded yet.
    yields: bool,
    is_long: bool,
}

impl Sleep {
    #[inline]
    pub(crate) fn new(system: SystemRef, duration: Duration) -> Self {
        let deadline = system.timers.now().after(duration);
        let bucket = deadline.rounded_up(duration);
        Self {
            system,
            deadline,
            bucket,
            key: None,
            orphaned: false,
            yields: duration.is_zero(),
            is_long: duration >= LONG,
        }
    }

    fn restart(&mut self, deadline: Moment, length: Duration) {
        self.cancel();
        (self.deadline, self.bucket, self.yields) = (deadline, deadline.rounded_up(length), length.is_zero());
    }

    fn timers(&self) -> &Arc<Timers> {
        if self.orphaned { Timers::of_last_resort() } else { &self.system.timers }
    }

    #[inline]
    fn cancel(&mut self) {
        if let Some(key) = self.key.take() {
            self.timers().cancel(self.bucket, key);
        }
    }

    #[inline]
    fn is_over(&self) -> bool {
        let timers = self.timers();
        match self.key {
            Some(key) if timers.has_fired(self.bucket, key) => true,
            None if self.is_long && timers.has_yet_to_reach(self.bucket) => false,
            _ => timers.now() >= self.deadline,
        }
    }

    /// Leaves the waker with the timers, without a look at the clock.
    fn wait(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if mem::take(&mut self.yields) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        while self.bucket != Moment::NEVER {
            match self.timers().set(self.bucket, self.key, cx.waker()).unwrap_or_else(|error| panic!("{error}")) {
                Set::Due => return Poll::Ready(()),
                Set::Closed => (self.orphaned, self.key) = (true, None),
                Set::Waiting(key) => {
                    self.key = Some(key);
                    break;
                }
            }
        }
        Poll::Pending
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if !self.yields && self.is_over() { Poll::Ready(()) } else { self.wait(cx) }
    }
}

impl Drop for Sleep {
    #[inline]
    fn drop(&mut self) {
        self.cancel();
    }
}

impl std::panic::UnwindSafe for Sleep {}
impl std::panic::RefUnwindSafe for Sleep {}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("left", &self.deadline.since(self.timers().now())).finish()
    }
}

/// Gives `future` until `limit` has passed since this call, and then fails with `TimedOut`.
///
/// The future is polled first, so one that is ready wins. Dropping a [`Reply`](crate::Reply) does not take back a call
/// that is in the mailbox.
#[inline]
pub fn timeout<F: IntoFuture>(limit: Duration, future: F) -> impl Future<Output = Result<F::Output, Error>> {
    Timeout { future: future.into_future(), sleep: sleep(limit), limit, polled: false }
}

pin_project! {
    struct Timeout<F> {
        #[pin]
        future: F,
        sleep: Sleep,
        limit: Duration,
        polled: bool,
    }
}

impl<F: Future> Future for Timeout<F> {
    type Output = Result<F::Output, Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(output) = this.future.poll(cx) {
            return Poll::Ready(Ok(output));
        }
        // The first time the clock was read a moment ago, and a timer that is overdue fires at once anyway.
        ready!(if mem::replace(this.polled, true) { Pin::new(this.sleep).poll(cx) } else { this.sleep.wait(cx) });
        Poll::Ready(Err(Error::new(ErrorKind::TimedOut, format!("timed out after {:?}", this.limit))))
    }
}

/// Ticks every `period`, first one period from now. Ticks that were missed are skipped, but for one.
pub fn interval(period: Duration) -> Interval {
    Interval::new(SystemRef::current(), period)
}

/// The ticks of an [`interval`], also as a `Stream`.
#[derive(Debug)]
pub struct Interval {
    sleep: Sleep,
    period: Duration,
}

impl Interval {
    pub(crate) fn new(system: SystemRef, period: Duration) -> Self {
        Self { sleep: Sleep::new(system, period), period }
    }

    /// Waits for the next tick. Dropping the future loses none.
    pub fn tick(&mut self) -> impl Future<Output = ()> + Send {
        poll_fn(|cx| self.poll_tick(cx))
    }

    fn poll_tick(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(Pin::new(&mut self.sleep).poll(cx));
        let now = self.sleep.timers().now();
        let into_period = now.since(self.sleep.deadline).as_nanos().checked_rem(self.period.as_nanos()).unwrap_or(0);
        self.sleep.restart(now.after(self.period - Duration::from_nanos(into_period as u64)), self.period);
        Poll::Ready(())
    }
}

impl Stream for Interval {
    type Item = ();

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.poll_tick(cx).map(Some)
    }
}
