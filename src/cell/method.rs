//! Async methods, which keep the actor to themselves across their awaits. A restart's back-off waits the same way.
//!
//! A method's future holds `&mut T` for longer than any one poll. While it exists the phase is `Lent`, so nothing else
//! touches the state, and it is dropped before the phase changes. Only the reader polls or drops it, and for a local
//! actor only at home: elsewhere it is leaked, with the actor's memory that it points into.
#![allow(unsafe_code)]

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use pin_project_lite::pin_project;

use super::reader::Phase;
use super::{Held, Reader};
use crate::mailbox::Recycled;
use crate::mailbox::reply::Replier;
use crate::schedule::{Route, context};
use crate::task::{Pending, Registration, schedule_poll, take_cancelled_polls};
use crate::time::{Sleep, sleep};
use crate::trace::Span;
use crate::unwind::{catch, contain, discard};
use crate::{ActorId, Error, Job};

/// Lets `call_async` require a `Send` future from an async closure on stable Rust.
#[doc(hidden)]
pub trait AsyncMethod<'a, T: 'a, R>: FnOnce(&'a mut T) -> Self::Future {
    type Future: Future<Output = R> + Send + 'a;
}

impl<'a, T: 'a, R, F, Fut> AsyncMethod<'a, T, R> for F
where
    F: FnOnce(&'a mut T) -> Fut,
    Fut: Future<Output = R> + Send + 'a,
{
    type Future = Fut;
}

/// Neither method may unwind.
trait Method {
    fn poll(self: Pin<&mut Self>, actor: &Reader, cx: &mut Context<'_>) -> Poll<()>;

    /// Tells the caller, and touches nothing that is `!Send`.
    fn refuse(self: Pin<&mut Self>, why: &Error);
}

#[inline(always)]
fn pinned<M: Method + 'static>(make: impl FnOnce() -> M) -> Pin<Recycled<dyn Method>> {
    // SAFETY: the closure only coerces.
    unsafe { Recycled::new(make).pin_as::<dyn Method>(|method| method) }
}

/// A method that has the actor.
pub(super) struct Suspension {
    method: Pin<Recycled<dyn Method>>,
    route: Option<Arc<Route>>,
    span: Span,
    /// It has been polled in this turn already.
    fresh: bool,
    registration: Option<Registration>,
}

impl Suspension {
    pub(super) fn route(&self) -> Option<&Arc<Route>> {
        self.route.as_ref()
    }
}

pin_project! {
    struct Call<Fut, R> {
        #[pin]
        future: Option<Fut>,
        replier: Option<Replier<R>>,
    }
}

impl<Fut: Future<Output = R>, R> Method for Call<Fut, R> {
    fn poll(self: Pin<&mut Self>, actor: &Reader, cx: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let future = this.future.as_mut().as_pin_mut().expect("a method that has ended is not polled");
        let outcome = match catch(|| future.poll(cx)) {
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(output)) => Ok(output),
            Err(panic) => Err(panic),
        };
        contain(|| this.future.set(None));
        actor.take_back_state();
        let answer = outcome.map_err(|panic| actor.panicked(panic).error);
        _ = this.replier.take().map(|replier| replier.answer(answer));
        Poll::Ready(())
    }

    fn refuse(self: Pin<&mut Self>, why: &Error) {
        // Its handler has started, so it is no dead letter.
        _ = self.project().replier.take().map(|replier| replier.fail(why));
    }
}

struct BackOff(Sleep);

impl Method for BackOff {
    fn poll(mut self: Pin<&mut Self>, actor: &Reader, cx: &mut Context<'_>) -> Poll<()> {
        if actor.needs_no_restart() {
            return Poll::Ready(());
        }
        catch(|| Pin::new(&mut self.0).poll(cx)).unwrap_or(Poll::Ready(()))
    }

    fn refuse(self: Pin<&mut Self>, _: &Error) {}
}

impl<T: 'static> Held<'_, T> {
    pub(crate) fn start_method<R, F>(self, f: F, replier: Replier<R>, route: Option<Arc<Route>>)
    where
        F: for<'a> AsyncMethod<'a, T, R> + Send + 'static,
        R: Send + 'static,
    {
        // SAFETY: `f` works for any lifetime, so it cannot keep the borrow. Its future is `Send`.
        unsafe { self.lend(|state| async move { f(state).await }, replier, route) }
    }

    pub(crate) fn start_local_method<R, F>(self, f: F, replier: Replier<R>, route: Option<Arc<Route>>)
    where
        F: AsyncFnOnce(&mut T) -> R + 'static,
        R: Send + 'static,
    {
        assert!(self.reader().is_local());
        // SAFETY: `f` works for any lifetime, so it cannot keep the borrow. The actor is local.
        unsafe { self.lend(|state| async move { f(state).await }, replier, route) }
    }

    /// # Safety
    /// Only the future keeps the reference. It is `Send`, or the actor is local.
    unsafe fn lend<Fut: Future + 'static>(
        self,
        start: impl FnOnce(&'static mut T) -> Fut,
        replier: Replier<Fut::Output>,
        route: Option<Arc<Route>>,
    ) {
        let actor = self.reader();
        // SAFETY: see the top of the file.
        let state = unsafe { &mut *self.take_state(Phase::Lent) };
        actor.start(pinned(|| Call { future: Some(start(state)), replier: Some(replier) }), route);
    }
}

impl Reader {
    pub(super) fn back_off(&self, delay: Duration) {
        // The tasks of the old state must not wait for the new one only to be dropped.
        let mut state = self.state.lock();
        let cancelled = self.with_own(|own| {
            own.append(&mut state.inbox);
            take_cancelled_polls(own)
        });
        drop(state);
        cancelled.into_iter().for_each(schedule_poll);
        self.start(pinned(|| BackOff(sleep(delay))), None);
    }

    fn start(&self, method: Pin<Recycled<dyn Method>>, route: Option<Arc<Route>>) {
        let mut place = self.chores().suspension.borrow_mut();
        let suspension =
            place.insert(Suspension { method, route, span: Span::none(), fresh: true, registration: None });
        if self.poll(suspension).is_ready() {
            return contain(|| *place = None);
        }
        suspension.span = Span::current();
    }

    fn waker(&self) -> &Waker {
        self.chores().waker.get_or_init(|| self.extras().clone().into())
    }

    #[inline(always)]
    fn poll(&self, suspension: &mut Suspension) -> Poll<()> {
        let Suspension { method, route, span, registration, .. } = suspension;
        self.chores().yielded.set(false);
        let poll = || method.as_mut().poll(self, &mut Context::from_waker(self.waker()));
        context::current().polling(self.system(), route.as_ref(), *registration, || span.in_scope(poll))
    }

    /// Polls the method that has the actor. `Ready` if it ends, or if there is none.
    pub(super) fn resume_method(&self) -> Poll<()> {
        let mut place = self.chores().suspension.borrow_mut();
        let Some(suspension) = &mut *place else { return Poll::Ready(()) };
        if mem::take(&mut suspension.fresh) || self.poll(suspension).is_pending() {
            return Poll::Pending;
        }
        self.unregister(suspension);
        contain(|| *place = None);
        Poll::Ready(())
    }

    /// Gives back a job if the method must be polled again, and otherwise leaves the actor to its waker.
    pub(super) fn suspend(self) -> Option<Job> {
        let waits = !self.chores().yielded.take() && self.register() && self.state.lock().suspend();
        (!waits).then(|| self.into_turn())
    }

    /// Lets a shutdown wake the method, and says whether that is in time.
    fn register(&self) -> bool {
        let register = || self.system().tasks.register(self.waker(), Pending::Method(self.extras().clone()));
        if let Some(suspension) = &mut *self.chores().suspension.borrow_mut() {
            suspension.registration.get_or_insert_with(register);
        }
        !self.system().is_closed()
    }

    /// Takes a wake of this actor's method, if the reader is the code that is running here.
    #[inline]
    pub(super) fn wake_from_within(actor: ActorId) -> bool {
        context::current().actors.top(|top| {
            top.filter(|reader| reader.id() == actor).inspect(|reader| reader.chores().yielded.set(true)).is_some()
        })
    }

    /// Cancels the method that has the actor, if there is one.
    pub(super) fn abort_method(&self, why: impl FnOnce() -> Error) {
        let Some(mut suspension) = self.take_suspension() else { return };
        self.unregister(&mut suspension);
        suspension.method.as_mut().refuse(&why());
        if self.is_at_home() || !self.is_lent() {
            discard(suspension);
            self.take_back_state();
        } else {
            mem::forget(suspension.method);
            self.state.lock().add_keep();
        }
    }

    fn take_suspension(&self) -> Option<Suspension> {
        self.chores_if_any()?.suspension.take()
    }

    fn unregister(&self, suspension: &mut Suspension) {
        if let Some(registration) = suspension.registration.take() {
            self.system().tasks.unregister(registration);
        }
    }

    /// The method's future is gone.
    fn take_back_state(&self) {
        if self.is_lent() {
            self.set_phase(Phase::Ready);
            let ended = &self.extras().methods_ended;
            ended.store(ended.load(Relaxed) + 1, Relaxed);
        }
    }
}
