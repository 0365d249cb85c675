use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::pin::Pin;
use std::task::{Context, Poll};

use super::deadlock::Wait;
use super::linger::Linger;
use crate::Error;
use crate::cell::{Cell, Posted, Queued, Reader};
use crate::mailbox::Recycled;
use crate::mailbox::reply::{Lead, Memo, Receiver};
use crate::mailbox::room::Position;
use crate::schedule::context;
use crate::system::Patience;

/// The answer to a call, as a future that works under any runtime.
///
/// The error is `Panicked`, `Stopped`, `ExecutorGone`, `ExecutorMisbehaved` or `Deadlock`. Dropping a reply withdraws a
/// call that still waits for room; one that is in the mailbox runs anyway.
#[must_use = "a call that still waits for room is withdrawn when its reply is dropped"]
pub struct Reply<R> {
    /// Dropped first, so that a withdrawn call is no dead letter.
    rare: Option<Recycled<Rare>>,
    receiver: Receiver<R>,
}

#[derive(Default)]
struct Rare {
    _queued: Option<Queued>,
    wait: Option<Wait>,
    patience: Option<Patience>,
    linger: Linger,
}

impl<R> Reply<R> {
    #[inline(always)]
    pub(super) fn new(mut receiver: Receiver<R>, target: &Cell, posted: Option<Posted>) -> Self {
        if let Some(memo) = receiver.memo() {
            let lead = match posted {
                Some(Posted::Scheduled) => Some(Lead::NewJob),
                Some(Posted::Appended) => Some(Lead::EarlierJob),
                Some(Posted::InLine(_)) | None => None,
            };
            *memo = Memo { from: Some(target.id()), lead };
        }
        let in_line = if let Some(Posted::InLine(position)) = posted { Some(position) } else { None };
        let is_usual = in_line.is_none() && context::current().is_in_task_of(target.system());
        Self { rare: (!is_usual).then(|| Rare::new(target, in_line)), receiver }
    }

    #[inline(always)]
    fn wait(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, Error>> {
        let here = context::current();
        if self.rare.is_some() || here.actors.top(|top| top.is_some_and(Reader::is_lent)) {
            return self.wait_with_care(cx);
        }
        // If the answer will be there by the time that a yield comes back, that is cheaper than leaving a waker.
        if let Some(Memo { from: Some(actor), lead }) = self.receiver.memo()
            && lead.take().is_some_and(|lead| here.answers_within_a_yield(*actor, lead))
        {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        self.receiver.poll(cx.waker())
    }

    #[inline(never)]
    fn wait_with_care(&mut self, cx: &mut Context<'_>) -> Poll<Result<R, Error>> {
        let rare = Rare::of(&mut self.rare);
        rare.wait = None;
        if rare.linger.spin(|| self.receiver.is_answered()) {
            self.rare = None;
            return self.receiver.poll(cx.waker());
        }
        let method_of = context::current().actors.top(|top| top.filter(|a| a.is_lent()).map(|a| a.extras().clone()));
        let Some((waiter, target)) = method_of.zip(self.receiver.memo().and_then(|memo| memo.from)) else {
            return Patience::poll(&mut rare.patience, &mut self.receiver, cx.waker());
        };
        let wait = Wait::new(waiter, target, cx.waker());
        let answer = Patience::poll(&mut rare.patience, &mut self.receiver, &wait.waker());
        if answer.is_pending() {
            wait.begin()?;
            rare.wait = Some(wait);
        }
        answer
    }
}

impl Rare {
    #[inline(never)]
    fn new(target: &Cell, in_line: Option<Position>) -> Recycled<Self> {
        let _queued = in_line.map(|position| Queued::new(target, position));
        let (cx, system) = (context::current(), target.system());
        let is_for_pool = system.pool.is_some() && target.executor().is_none();
        let linger = if is_for_pool && !cx.is_in_job() { Linger::Unpolled } else { Linger::Never };
        Recycled::new(|| Self { _queued, wait: None, patience: Patience::unless_cancellable(system), linger })
    }

    fn of(rare: &mut Option<Recycled<Self>>) -> &mut Self {
        rare.get_or_insert_with(|| Recycled::new(Self::default))
    }
}

impl<R> Future for Reply<R> {
    type Output = Result<R, Error>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.receiver.try_take() {
            Some(answer) => {
                self.rare = None;
                Poll::Ready(answer)
            }
            None => self.wait(cx),
        }
    }
}

impl<R> UnwindSafe for Reply<R> {}
impl<R> RefUnwindSafe for Reply<R> {}

impl<R> fmt::Debug for Reply<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("ready", &self.receiver.is_answered()).finish()
    }
}
