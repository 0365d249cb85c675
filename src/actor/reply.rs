use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, mem};

use super::deadlock::Wait;
use crate::cell::{Cell, Extras, Queued};
use crate::mailbox::reply::Receiver;
use crate::schedule::context;
use crate::system::Patience;
use crate::{ActorId, Error};

/// The answer to a call, as a future that works under any runtime.
///
/// The error is `Panicked`, `Stopped`, `ExecutorGone`, `ExecutorMisbehaved` or `Deadlock`. Dropping a reply withdraws a
/// call that still waits for room; one that is in the mailbox runs anyway.
#[must_use = "a call that still waits for room is withdrawn when its reply is dropped"]
pub struct Reply<R> {
    /// Dropped first, so that a withdrawn call is no dead letter.
    rare: Option<Box<Rare>>,
    receiver: Receiver<R>,
    patience: Option<Patience>,
    target: ActorId,
    polled: bool,
}

#[derive(Default)]
struct Rare {
    _queued: Option<Queued>,
    wait: Option<Wait>,
}

impl<R> Reply<R> {
    #[inline(always)]
    pub(super) fn new(receiver: Receiver<R>, target: &Cell, queued: Option<Queued>) -> Self {
        let rare = queued.map(|queued| Box::new(Rare { _queued: Some(queued), wait: None }));
        Self { rare, receiver, patience: Patience::unless_inside(target.system()), target: target.id(), polled: false }
    }

    /// For a wait that blocks its thread, which no cancellation can end.
    pub(super) fn with_patience(mut self, target: &Cell) -> Self {
        self.patience.get_or_insert_with(|| Patience::new(target.system()));
        self
    }

    #[inline]
    fn wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, Error>> {
        let here = context::current();
        if let Some(rare) = &mut self.rare {
            rare.wait = None;
        }
        if let Some(waiter) = here.actors.top(|top| top.filter(|actor| actor.is_lent()).map(|a| a.extras().clone())) {
            return self.wait_in_method(waiter, cx);
        }
        // If the call is all that this worker has queued, the answer will be there by the time that a yield comes back.
        // That is cheaper than leaving a waker.
        if !mem::replace(&mut self.polled, true) && here.worker.with(|w| w.is_some_and(|w| w.has_one_job_next())) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Patience::poll(&mut self.patience, &mut self.receiver, cx.waker())
    }

    #[inline(never)]
    fn wait_in_method(&mut self, waiter: Arc<Extras>, cx: &mut Context<'_>) -> Poll<Result<R, Error>> {
        let wait = Wait::new(waiter, self.target, cx.waker());
        if let Poll::Ready(answer) = Patience::poll(&mut self.patience, &mut self.receiver, &wait.waker()) {
            return Poll::Ready(answer);
        }
        wait.begin()?;
        self.rare.get_or_insert_default().wait = Some(wait);
        Poll::Pending
    }
}

impl<R> Future for Reply<R> {
    type Output = Result<R, Error>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.receiver.try_take() {
            Some(answer) => Poll::Ready(answer),
            None => self.wait(cx),
        }
    }
}

impl<R> UnwindSafe for Reply<R> {}
impl<R> RefUnwindSafe for Reply<R> {}

impl<R> fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("from", &self.target).field("ready", &self.receiver.is_answered()).finish()
    }
}
