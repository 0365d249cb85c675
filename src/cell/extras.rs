//! What few actors need, made on first use: a name, a quota, watchers, tasks, and the link that weak references follow.

use std::cell::Cell;
use std::fmt;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use super::header::{Link, State};
use super::{Handle, Reader};
use crate::roster::Roster;
use crate::sync::Lock;
use crate::task::Scope;
use crate::unwind::contain;
use crate::{Exit, Quota};

/// Tells actors apart. No two in a process ever have the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActorId(u64);

impl ActorId {
    #[inline]
    pub(super) fn next() -> Self {
        /// Threads take ids in runs, so that starting an actor touches no shared counter.
        const RUN: u64 = 1024;
        static RUNS: AtomicU64 = AtomicU64::new(0);
        thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
        let id = if NEXT.get().is_multiple_of(RUN) { RUNS.fetch_add(1, Relaxed) * RUN } else { NEXT.get() };
        NEXT.set(id + 1);
        Self(id)
    }
}

/// What errors and reports call an actor.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub(super) id: ActorId,
    pub(super) type_name: &'static str,
    pub(crate) name: Option<&'a str>,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            Some(name) => write!(f, "actor {name:?}"),
            None => write!(f, "actor #{} ({})", self.id.0, self.type_name),
        }
    }
}

/// May outlive the actor's memory, and holds nothing of the user's but a name.
pub(crate) struct Extras {
    id: ActorId,
    type_name: &'static str,
    name: Option<String>,
    pub(super) quota: Option<Quota>,
    /// Locked before the actor's state, never after.
    link: Lock<Option<Link>>,
    watchers: Lock<Watchers>,
    /// The isolated tasks and timers of the present state.
    tasks: Lock<Option<Arc<Scope>>>,
    /// How many async methods have ended.
    pub(super) methods_ended: AtomicU64,
    /// How many ticks of repeating timers are queued or running.
    pub(crate) ticks_under_way: AtomicU64,
}

enum Watchers {
    Waiting(Roster<Waker>),
    Told(Exit),
}

impl Extras {
    pub(super) fn new(
        link: Link,
        id: ActorId,
        type_name: &'static str,
        name: Option<String>,
        quota: Option<Quota>,
    ) -> Arc<Self> {
        Arc::new(Self {
            id,
            type_name,
            name,
            quota,
            link: Lock::new(Some(link)),
            watchers: Lock::new(Watchers::Waiting(Roster::new())),
            tasks: Lock::new(None),
            methods_ended: AtomicU64::new(0),
            ticks_under_way: AtomicU64::new(0),
        })
    }

    pub(crate) fn id(&self) -> ActorId {
        self.id
    }

    pub(crate) fn label(&self) -> Label<'_> {
        Label { id: self.id, type_name: self.type_name, name: self.name.as_deref() }
    }

    /// Identifies the async method that is under way.
    pub(crate) fn method_number(&self) -> u64 {
        self.methods_ended.load(Relaxed)
    }

    pub(super) fn unlink(&self) {
        *self.link.lock() = None;
    }

    /// A handle, if there is another.
    pub(crate) fn upgrade(&self) -> Option<Handle> {
        self.handle_if(State::has_handles)
    }

    /// A handle, if the actor takes messages. It may have none, and be living on what it sends to itself.
    pub(crate) fn revive(&self) -> Option<Handle> {
        self.handle_if(|state| !state.is_closed())
    }

    fn handle_if(&self, allowed: fn(&State) -> bool) -> Option<Handle> {
        let link = self.link.lock();
        let cell = &link.as_ref()?.0;
        let mut state = cell.state.lock();
        allowed(&state).then(|| Handle::counted(cell, &mut state))
    }

    pub(crate) fn task_scope(&self) -> Arc<Scope> {
        self.tasks.lock().get_or_insert_with(Scope::new).clone()
    }

    pub(super) fn cancel_tasks(&self) {
        let scope = self.tasks.lock().take();
        if let Some(scope) = scope {
            scope.cancel();
        }
    }

    pub(super) fn tell_watchers(&self, exit: Exit) {
        let before = mem::replace(&mut *self.watchers.lock(), Watchers::Told(exit));
        if let Watchers::Waiting(wakers) = before {
            wakers.into_values().for_each(|waker| contain(|| waker.wake()));
        }
    }
}

/// Wakes the actor's async method.
impl Wake for Extras {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if Reader::wake_from_within(self.id) {
            return;
        }
        let duty = self.link.lock().as_ref().map(|Link(cell)| cell.duty(cell.state.lock().wake()));
        if let Some(duty) = duty {
            duty.perform();
        }
    }
}

/// Waits for an actor's end.
pub(crate) struct Watcher {
    extras: Arc<Extras>,
    key: Option<usize>,
}

impl Watcher {
    pub(crate) fn new(actor: &Handle) -> Self {
        let extras = actor.extras().clone();
        // The actor may have ended before it had any extras to tell.
        let exit = Some(actor.state.lock()).filter(|state| state.has_ended()).map(|state| state.exit());
        if let Some(exit) = exit {
            extras.tell_watchers(exit);
        }
        Self { extras, key: None }
    }

    /// Swaps this watcher's waker. Gives back the one left over, to be dropped outside the lock.
    fn register(&mut self, waker: Option<Waker>) -> (Option<Exit>, Option<Waker>) {
        match &mut *self.extras.watchers.lock() {
            Watchers::Told(exit) => (Some(exit.clone()), waker),
            Watchers::Waiting(wakers) => {
                let earlier = self.key.and_then(|key| wakers.remove(key));
                self.key = waker.map(|waker| wakers.insert(waker));
                (None, earlier)
            }
        }
    }
}

impl Future for Watcher {
    type Output = Exit;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Exit> {
        self.register(Some(cx.waker().clone())).0.map_or(Poll::Pending, Poll::Ready)
    }
}

impl std::panic::UnwindSafe for Watcher {}
impl std::panic::RefUnwindSafe for Watcher {}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.register(None);
    }
}
