//! The typed face of an actor, and the one guard that hands out `&mut T`.
//!
//! A [`Strong<T>`] or a [`Held<T>`] exists only for an actor whose state is a `T`, or with [`Hidden`] for `T`. A `Held` is
//! also proof that this thread is the reader, and at home if the actor is local. The phase then makes sure that the state
//! is there, and that nobody else on this thread has it.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use super::header::State;
use super::reader::Phase;
use super::{Admission, Blueprint, Cell, Handle, Maker, Place, Posted, Reader};
use crate::mailbox::queue::{Fate, Letter};
use crate::schedule::{Kind, Route, context, resolve};
use crate::trace::Span;
use crate::unwind::{Panic, catch};
use crate::{Error, ErrorKind, ThreadBoundExecutor};

/// What can be sent to an actor whose state is a `T`. Neither method may unwind.
pub(crate) trait Message<T>: Send + 'static {
    /// The state is ready.
    fn handle(self, actor: Held<'_, T>);

    fn refuse(self, why: &Error) -> Fate;
}

struct Addressed<T, M> {
    message: M,
    span: Span,
    _state: PhantomData<fn(T) -> T>,
}

impl<T: 'static, M: Message<T>> Letter<Reader> for Addressed<T, M> {
    #[inline(always)]
    fn open(self, reader: &Reader) {
        // It was posted through a `Strong<T>`, and a turn starts by checking its thread.
        self.span.in_scope(|| self.message.handle(Held(reader, PhantomData)));
    }

    fn refuse(self, why: &Error) -> Fate {
        self.message.refuse(why)
    }
}

/// Stands for any state, and covers none of its bytes. Borrowing it keeps everyone else off the real one.
pub(crate) struct Hidden;

pub(crate) struct Strong<T>(Handle, PhantomData<fn(T) -> T>);

// A panic that has the state ends or restarts the actor, so nobody sees the state broken.
impl<T> UnwindSafe for Strong<T> {}
impl<T> RefUnwindSafe for Strong<T> {}

impl<T> Strong<T> {
    pub(crate) fn hidden(&self) -> Strong<Hidden> {
        Strong(self.0.clone(), PhantomData)
    }

    /// A clone, for a caller that has the actor's lock.
    #[inline]
    pub(super) fn counted(&self, state: &mut State) -> Self {
        Self(Handle::counted(self, state), PhantomData)
    }
}

impl<T> Clone for Strong<T> {
    #[inline]
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<T> Deref for Strong<T> {
    type Target = Handle;

    #[inline(always)]
    fn deref(&self) -> &Handle {
        &self.0
    }
}

impl<T: Send + 'static> Strong<T> {
    #[inline]
    pub(crate) fn with_state(blueprint: Blueprint, state: T) -> Self {
        // SAFETY: `T` is `Send`.
        Self(unsafe { Handle::allocate(blueprint, false, Some(state), None) }, PhantomData)
    }

    pub(crate) fn with_maker(blueprint: Blueprint, maker: Box<dyn Maker>) -> Self {
        // SAFETY: `T` is `Send`.
        Self::summoned(unsafe { Handle::allocate::<T>(blueprint, false, None, Some(maker)) })
    }
}

impl<T: 'static> Strong<T> {
    /// The state's home is this thread.
    pub(crate) fn local_with_state(blueprint: Blueprint, executor: Arc<dyn ThreadBoundExecutor>, state: T) -> Self {
        let blueprint = Blueprint { executor: Some(executor), ..blueprint };
        // SAFETY: the actor is local, and has an executor.
        Self(unsafe { Handle::allocate(blueprint, true, Some(state), None) }, PhantomData)
    }

    /// The state's home is the thread that first makes it.
    pub(crate) fn local_with_maker(
        blueprint: Blueprint,
        executor: Arc<dyn ThreadBoundExecutor>,
        maker: Box<dyn Maker>,
    ) -> Self {
        let blueprint = Blueprint { executor: Some(executor), ..blueprint };
        // SAFETY: the actor is local, and has an executor.
        Self::summoned(unsafe { Handle::allocate::<T>(blueprint, true, None, Some(maker)) })
    }

    fn summoned(unmade: Handle) -> Self {
        unmade.transition(State::summon);
        Self::from_handle(unmade)
    }

    /// # Panics
    /// If the state is not a `T`.
    #[inline]
    pub(crate) fn from_handle(handle: Handle) -> Self {
        assert!(handle.holds::<T>());
        Self(handle, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn post(
        &self,
        message: impl Message<T>,
        route: Option<&Arc<Route>>,
        kind: Kind,
        admission: Admission,
    ) -> Result<Posted, Error> {
        let span = Span::handler(self, route, kind, admission);
        self.0.post(Addressed { message, span, _state: PhantomData }, route, kind, admission)
    }

    /// Posts into a reserved place.
    #[inline(always)]
    pub(crate) fn post_with_place(place: Place<T>, message: impl Message<T>, kind: Kind) -> Result<(), Error> {
        let actor = ManuallyDrop::new(place.into_actor());
        context::current().route.with(|route| actor.post(message, route, kind, Admission::GrantedAndDone)).map(drop)
    }

    /// Takes `f` and runs it, if the actor is idle and this is a job of the executor that a message would run on.
    #[inline(always)]
    pub(crate) fn run_in_place<R>(&self, f: &mut Option<impl FnOnce(&mut T) -> R>) -> Option<Result<R, Error>> {
        let (cx, system) = (context::current(), self.system());
        if !cx.route.with(|route| cx.is_job_of(resolve(self.executor(), route).id(system))) || system.is_closed() {
            return None;
        }
        let reader = Reader::claim(self, State::claim_idle)?;
        let outcome = (reader.phase() == Phase::Ready && reader.is_at_home()).then(
            #[inline(always)]
            || {
                let (span, held) = (Span::in_place(self), Held(&reader, PhantomData));
                let run = || span.in_scope(|| held.borrow(|state| f.take().expect("it has not run")(state)));
                cx.apart_from_task(
                    system,
                    #[inline(always)]
                    || reader.enter(run),
                )
                .map_err(|failure| failure.error)
            },
        );
        reader.let_go();
        outcome
    }

    /// Takes the same guard as a turn, for code that is isolated to the actor.
    pub(crate) fn assume_isolated<R>(&self, f: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        let cx = context::current();
        let borrow = |reader: &Reader| {
            self.check_access(reader)?;
            Ok(cx.apart_from_task(self.system(), || reader.enter(|| Held(reader, PhantomData).borrow(f))))
        };
        let outcome = if !self.is_isolated() {
            Err(self.inaccessible("the calling code is not isolated to it"))
        } else if cx.actors.any(|reader| reader.is(self)) {
            cx.actors.find(|reader| reader.is(self), |reader| borrow(reader.expect("it was just found")))
        } else if let Some(reader) = Reader::claim(self, State::claim) {
            let restarted = reader.restart_if_due().map_err(|cause| self.inaccessible(&cause.to_string()));
            let outcome = restarted.and_then(|()| borrow(&reader));
            reader.let_go();
            outcome
        } else {
            Err(self.inaccessible("its state is borrowed, or it is waiting to restart"))
        };
        Ok(outcome?.unwrap_or_else(|failure| failure.panic.resume()))
    }

    /// Borrows the state inside the actor's own turn, and passes a panic on.
    pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> Result<R, Error> {
        context::current().actors.top(|top| {
            let outside = || self.inaccessible("this is not its turn");
            let reader = top.filter(|reader| reader.is(self)).ok_or_else(outside)?;
            self.check_access(reader)?;
            Ok(Held(reader, PhantomData).borrow(f).unwrap_or_else(|failure| failure.panic.resume()))
        })
    }

    fn check_access(&self, reader: &Reader) -> Result<(), Error> {
        match reader.phase() {
            _ if !reader.is_at_home() => Err(self.misplaced()),
            Phase::Ready => Ok(()),
            Phase::Borrowed | Phase::Lent => Err(self.inaccessible("its state is borrowed")),
            Phase::Absent | Phase::Broken if self.is_closed() => Err(self.refusal()),
            Phase::Absent | Phase::Broken => Err(self.inaccessible("its state is not made yet")),
        }
    }

    #[cold]
    fn inaccessible(&self, why: &str) -> Error {
        if self.has_ended() {
            return Error::new(ErrorKind::Stopped, self.refusal().to_string());
        }
        Error::new(ErrorKind::NotIsolated, format!("{} cannot be entered here: {why}", self.label()))
    }
}

impl Cell {
    #[inline]
    pub(crate) fn holds<T: 'static>(&self) -> bool {
        (self.vtable.type_id)() == TypeId::of::<T>()
    }

    #[cold]
    pub(super) fn misplaced(&self) -> Error {
        let (executor, actor) = (self.target().label(self.system()), self.label());
        let message = format!("the executor {executor:?} let {actor} be entered on a thread that is not its own");
        Error::new(ErrorKind::ExecutorMisbehaved, message)
    }
}

/// A panic that had an actor's state. The actor has been failed.
pub(crate) struct Failure {
    pub(crate) error: Error,
    panic: Panic,
}

impl Reader {
    /// Gives the actor its state, for a [`Maker`].
    pub(crate) fn install<T: 'static>(&self, state: T) {
        assert!(self.holds::<T>() && self.phase() == Phase::Absent && self.is_at_home());
        // SAFETY: the type is right, the place is empty, and the reader has it.
        unsafe { self.state_ptr::<T>().write(state) };
        self.set_phase(Phase::Ready);
    }

    #[cold]
    pub(super) fn panicked(&self, panic: Panic) -> Failure {
        let error = panic.blame(self.label());
        self.fail(&error);
        Failure { error, panic }
    }
}

/// An actor that this thread may enter.
pub(crate) struct Held<'a, T>(&'a Reader, PhantomData<fn(T) -> T>);

impl<'a, T> Held<'a, T> {
    pub(super) fn reader(&self) -> &'a Reader {
        self.0
    }

    /// The pointer is the caller's until the phase is set again.
    #[inline(always)]
    pub(super) fn take_state(&self, phase: Phase) -> *mut T {
        assert!(self.0.phase() == Phase::Ready);
        self.0.set_phase(phase);
        // SAFETY: see the top of the file.
        unsafe { self.0.state_ptr() }
    }

    #[inline(always)]
    pub(crate) fn borrow<R>(&self, f: impl FnOnce(&mut T) -> R) -> Result<R, Failure> {
        let state = self.take_state(Phase::Borrowed);
        // SAFETY: the state was ready, and the phase keeps everyone else off it until `f` returns.
        let output = catch(|| f(unsafe { &mut *state })).map_err(|panic| self.0.panicked(panic))?;
        self.0.set_phase(Phase::Ready);
        Ok(output)
    }
}
