//! Messages that get an answer.

use std::sync::Arc;

use super::inline::InlineCall;
use crate::cell::{Admission, AsyncMethod, Held, Message};
use crate::executors::needs_this_thread;
use crate::mailbox::queue::{Fate, is_bulky};
use crate::mailbox::reply::{self, Replier};
use crate::schedule::{Kind, Route, context};
use crate::task::wait_for;
use crate::unwind::discard;
use crate::{Actor, Error, ErrorKind, Reply};

/// A closure, the way to its caller, and how the one leads to the other.
struct Ask<F, R, H> {
    f: F,
    replier: Replier<R>,
    run: H,
}

impl<T, F, R, H> Message<T> for Ask<F, R, H>
where
    F: Send + 'static,
    R: Send + 'static,
    H: FnOnce(Held<'_, T>, F, Replier<R>) + Send + 'static,
{
    #[inline(always)]
    fn handle(self, actor: Held<'_, T>) {
        (self.run)(actor, self.f, self.replier);
    }

    fn refuse(self, why: &Error) -> Fate {
        discard((self.f, self.run));
        self.replier.fail(why)
    }
}

impl<T: 'static> Actor<T> {
    /// Sends a message now, or joins the line for room now, and gives its result as a future.
    ///
    /// The handler never runs on the caller's stack, so calls to two actors can run in parallel, and a
    /// [`timeout`](crate::timeout) fires during a slow one. Once it has room it runs, even if the reply is dropped.
    #[inline(always)]
    pub fn call<R: Send + 'static>(&self, f: impl FnOnce(&mut T) -> R + Send + 'static) -> Reply<R> {
        self.call_with(f, Admission::Wait)
    }

    /// A [`call`](Self::call) to be awaited on the spot, which skips the mailbox where it can.
    ///
    /// If the actor is idle, and the caller is a job of the executor that the message would run on, the handler runs
    /// right inside the caller's poll. Nothing else of the caller can happen meanwhile, not even a timeout. It never
    /// overtakes a queued message, and a loop of them still yields.
    #[inline]
    pub fn call_inline<R: Send + 'static>(
        &self,
        f: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> impl Future<Output = Result<R, Error>> + Send {
        InlineCall::new(self, f)
    }

    /// A [`call`](Self::call) that blocks the thread until it is answered, for plain threads and blocking pools.
    ///
    /// # Errors
    /// As a call, and `Deadlock` at once, with nothing sent: on a worker of the pool, in code that is isolated to this
    /// actor, and when the actor needs this thread's run loop.
    pub fn call_blocking<R: Send + 'static>(&self, f: impl FnOnce(&mut T) -> R + Send + 'static) -> Result<R, Error> {
        self.check_may_block()?;
        wait_for(context::current().blocking(|| self.call(f)))
    }

    fn check_may_block(&self) -> Result<(), Error> {
        let cx = context::current();
        let (system, target) = (self.0.system(), self.0.target());
        let in_own_executor = self.0.executor().is_some() && cx.executors.any(|&running| running == target.id(system));
        let obstacle = if cx.is_worker() {
            "it would block a worker of the pool"
        } else if in_own_executor || cx.actors.any(|actor| actor.is(&self.0)) || self.is_isolated() {
            "the caller is isolated to that actor, or on its thread"
        } else if needs_this_thread(target.as_any(system)) {
            "that actor needs the calling thread"
        } else {
            return Ok(());
        };
        let message = format!("`call_blocking` cannot wait for {}: {obstacle}. Await `call` instead.", self.0.label());
        Err(Error::new(ErrorKind::Deadlock, message))
    }

    /// An async method that keeps the actor to itself across its awaits, but holds no thread and no shared executor
    /// while it waits. For one that lets other messages in, see [`spawn`](Self::spawn).
    ///
    /// If such methods await each other's replies in a cycle, the call that closes it fails with `Deadlock`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let log = onstage::Actor::new(Vec::new());
    /// let length = log.call_async(async |log| {
    ///     log.push("before");
    ///     onstage::sleep(Duration::from_millis(1)).await; // No other message runs here.
    ///     log.push("after");
    ///     log.len()
    /// });
    /// assert_eq!(onstage::block_on(length).unwrap(), 2);
    /// ```
    pub fn call_async<R: Send + 'static, F>(&self, f: F) -> Reply<R>
    where
        F: AsyncFnOnce(&mut T) -> R + for<'a> AsyncMethod<'a, T, R> + Send + 'static,
    {
        let route = senders_route();
        if const { is_bulky::<F>() } {
            self.ask(Box::new(f), Admission::Wait, move |actor, f, replier| actor.start_method(f, replier, route))
        } else {
            self.ask(f, Admission::Wait, move |actor, f, replier| actor.start_method(f, replier, route))
        }
    }

    /// Like [`call_async`](Self::call_async), with a future that need not be `Send`. It fails with `InvalidConfig`
    /// unless the actor was made by [`local`](Self::local) or [`adopt`](Self::adopt).
    pub fn call_async_local<R: Send + 'static>(&self, f: impl AsyncFnOnce(&mut T) -> R + Send + 'static) -> Reply<R> {
        if let Err(error) = self.check_local("call_async_local") {
            let (replier, receiver) = reply::channel();
            _ = replier.fail(&error);
            return Reply::new(receiver, &self.0, None);
        }
        let route = senders_route();
        self.ask(f, Admission::Wait, move |actor, f, replier| actor.start_local_method(f, replier, route))
    }

    #[inline(always)]
    pub(super) fn call_with<R, F>(&self, f: F, admission: Admission) -> Reply<R>
    where
        R: Send + 'static,
        F: FnOnce(&mut T) -> R + Send + 'static,
    {
        if const { is_bulky::<F>() } {
            self.ask(Box::new(f), admission, answer)
        } else {
            self.ask(f, admission, answer)
        }
    }

    #[inline(always)]
    fn ask<F: Send + 'static, R: Send + 'static>(
        &self,
        f: F,
        admission: Admission,
        run: impl FnOnce(Held<'_, T>, F, Replier<R>) + Send + 'static,
    ) -> Reply<R> {
        let (replier, receiver) = reply::channel();
        // A refusal reaches the caller through the reply.
        let posted = self.post(Ask { f, replier, run }, Kind::Common, admission);
        Reply::new(receiver, &self.0, posted.ok())
    }
}

#[inline(always)]
fn answer<T, R>(actor: Held<'_, T>, f: impl FnOnce(&mut T) -> R, replier: Replier<R>) {
    _ = replier.answer(actor.borrow(f).map_err(|failure| failure.error));
}

fn senders_route() -> Option<Arc<Route>> {
    context::current().route.cloned()
}
