//! Finds cycles of async methods that await each other's replies.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Wake, Waker};

use parking_lot::Mutex;

use crate::cell::Extras;
use crate::{ActorId, Error, ErrorKind};

/// Every wait, by its waiter and its own address. Actors of different systems can wait for each other too.
static WAITS: Mutex<BTreeMap<(ActorId, usize), Arc<Edge>>> = Mutex::new(BTreeMap::new());

/// An async method of `waiter` has polled a reply from `target`.
struct Edge {
    waiter: Arc<Extras>,
    method_number: u64,
    target: ActorId,
    /// Set by the target before it takes another message, so a later wait of its own sees this.
    answered: AtomicBool,
    waker: Waker,
}

impl Edge {
    /// The reply may have outlived the method that polled it.
    fn still_waits(&self) -> bool {
        !self.answered.load(Relaxed) && self.waiter.method_number() == self.method_number
    }
}

impl Wake for Edge {
    fn wake(self: Arc<Self>) {
        self.answered.store(true, Relaxed);
        self.waker.wake_by_ref();
    }
}

/// Ends when dropped.
pub(super) struct Wait(Arc<Edge>);

impl Wait {
    pub(super) fn new(waiter: Arc<Extras>, target: ActorId, waker: &Waker) -> Self {
        let (method_number, answered) = (waiter.method_number(), AtomicBool::new(false));
        Self(Arc::new(Edge { waiter, method_number, target, answered, waker: waker.clone() }))
    }

    /// For the reply, so that the wait ends as soon as that is written.
    pub(super) fn waker(&self) -> Waker {
        self.0.clone().into()
    }

    fn key(&self) -> (ActorId, usize) {
        (self.0.waiter.id(), Arc::as_ptr(&self.0).addr())
    }

    /// Fails if this wait closes a cycle.
    pub(super) fn begin(&self) -> Result<(), Error> {
        let mut waits = WAITS.lock();
        match find_cycle(&waits, &self.0) {
            Some(actors) => Err(Error::new(ErrorKind::Deadlock, format!("deadlock: {}", actors.join(" waits for ")))),
            None => Ok(_ = waits.insert(self.key(), self.0.clone())),
        }
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        // `self` still holds the edge, so its waker is not dropped under the lock.
        WAITS.lock().remove(&self.key());
    }
}

/// The actors along the cycle, with the first one again at the end.
fn find_cycle(waits: &BTreeMap<(ActorId, usize), Arc<Edge>>, closing: &Edge) -> Option<Vec<String>> {
    let mut reached_by = HashMap::new();
    let mut unexplored = Vec::new();
    let mut edge = Some(closing).filter(|edge| edge.still_waits())?;
    while edge.target != closing.waiter.id() {
        let onward = waits.range((edge.target, 0)..=(edge.target, usize::MAX)).map(|(_, next)| &**next);
        let mut onward = onward.filter(|next| next.still_waits()).peekable();
        if onward.peek().is_some() && !reached_by.contains_key(&edge.target) {
            reached_by.insert(edge.target, edge);
            unexplored.extend(onward);
        }
        edge = unexplored.pop()?;
    }
    let backwards = std::iter::successors(Some(edge), |edge| reached_by.get(&edge.waiter.id()).copied());
    let mut actors: Vec<_> =
        [closing].into_iter().chain(backwards).map(|edge| edge.waiter.label().to_string()).collect();
    actors.reverse();
    Some(actors)
}
