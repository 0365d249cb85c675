//! Answers that are awaited from outside their system.
//!
//! A shutdown cancels the system's own tasks and refuses the queued calls, but it cannot reach a call that is behind a
//! handler which never returns. Whoever waits for one from outside is woken instead, and gives up by itself.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use super::shutdown::HANDLER_PATIENCE;
use super::{Core, SystemRef};
use crate::mailbox::reply::Receiver;
use crate::schedule::context;
use crate::time::Sleep;
use crate::{Error, ErrorKind};

pub(crate) struct Patience {
    system: SystemRef,
    key: Option<usize>,
    last_chance: Option<Box<Sleep>>,
}

impl Patience {
    /// `None` in the system's own tasks, which a shutdown cancels.
    #[inline(always)]
    pub(crate) fn unless_cancellable(system: &Arc<Core>) -> Option<Self> {
        (!context::current().is_in_task_of(system)).then(|| Self::new(system))
    }

    #[inline(never)]
    fn new(system: &Arc<Core>) -> Self {
        Self { system: SystemRef::new(system), key: None, last_chance: None }
    }

    /// Polls `answer`. With a `patience`, it fails a while after the shutdown.
    #[inline]
    pub(crate) fn poll<T>(
        patience: &mut Option<Self>,
        answer: &mut Receiver<T>,
        waker: &Waker,
    ) -> Poll<Result<T, Error>> {
        let polled = answer.poll(waker);
        if polled.is_ready() {
            *patience = None;
        }
        if patience.as_mut().is_none_or(|patience| patience.poll_run_out(waker).is_pending()) {
            return polled;
        }
        let message = "the actor's system was shut down, and the call was never answered";
        Poll::Ready(answer.give_up().unwrap_or_else(|| Err(Error::new(ErrorKind::Stopped, message))))
    }

    fn poll_run_out(&mut self, waker: &Waker) -> Poll<()> {
        self.leave();
        self.key = Some(self.system.outside_callers.register(waker));
        if !self.system.outside_callers.is_cancelled() {
            return Poll::Pending;
        }
        let start = || Box::new(Sleep::new(SystemRef::new(&self.system), HANDLER_PATIENCE));
        Pin::new(&mut **self.last_chance.get_or_insert_with(start)).poll(&mut Context::from_waker(waker))
    }

    fn leave(&mut self) {
        if let Some(key) = self.key.take() {
            self.system.outside_callers.unregister(key);
        }
    }
}

impl Drop for Patience {
    fn drop(&mut self) {
        self.leave();
    }
}
