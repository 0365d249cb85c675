//! The future of `call_inline`.

use std::panic::UnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::schedule::context;
use crate::{Actor, Error, Reply};

/// A task yields after this many inline calls in one poll. A yield costs about as much as two of them.
const INLINE_CALLS_PER_POLL: u32 = 128;

pub(super) struct InlineCall<'a, T, F, R> {
    actor: &'a Actor<T>,
    unsent: Option<F>,
    /// If the handler could not run in place.
    reply: Option<Reply<R>>,
}

impl<'a, T, F, R> InlineCall<'a, T, F, R> {
    #[inline(always)]
    pub(super) fn new(actor: &'a Actor<T>, f: F) -> Self {
        Self { actor, unsent: Some(f), reply: None }
    }
}

impl<T: 'static, F, R> InlineCall<'_, T, F, R>
where
    F: FnOnce(&mut T) -> R + Send + 'static,
    R: Send + 'static,
{
    #[inline(never)]
    fn poll_as_call(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, Error>> {
        if let Some(f) = self.unsent.take() {
            self.reply = Some(self.actor.call(f));
        }
        Pin::new(self.reply.as_mut().expect("`call_inline` was polled after it completed")).poll(cx)
    }
}

impl<T: 'static, F, R> Future for InlineCall<'_, T, F, R>
where
    F: FnOnce(&mut T) -> R + Send + 'static,
    R: Send + 'static,
{
    type Output = Result<R, Error>;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        if this.unsent.is_some() {
            if !may_call_inline() {
                cx.waker().wake_by_ref();
                return Poll::Pending;
            }
            if let Some(outcome) = this.actor.0.run_in_place(&mut this.unsent) {
                return Poll::Ready(outcome);
            }
        }
        this.poll_as_call(cx)
    }
}

// The closure is never pinned.
impl<T, F, R> Unpin for InlineCall<'_, T, F, R> {}
impl<T, F, R> UnwindSafe for InlineCall<'_, T, F, R> {}

/// Counts one, and starts anew when it says no, so that it never waits for anyone else to do that.
#[inline(always)]
fn may_call_inline() -> bool {
    let calls = &context::current().inline_calls;
    let allowed = calls.get() < INLINE_CALLS_PER_POLL;
    calls.set(if allowed { calls.get() + 1 } else { 0 });
    allowed
}
