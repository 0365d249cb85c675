//! Every transition of an actor's scheduling state. All of them happen under the actor's lock.
//!
//! | Flag | Meaning |
//! |---|---|
//! | `OWNED` | Someone has the reader's side: a queued or running turn, an inline call, or a suspended async method. |
//! | `SUSPENDED` | The owner is an async method that waits. Whoever clears the flag becomes the owner. |
//! | `WOKEN` | That method was woken before it was suspended, and must be polled again. |
//! | `BACKLOG` | The last owner left messages on the reader's side. Only with `SERIAL`. |
//! | `CLOSED` | New messages are refused. |
//! | `KILLED` | Accepted ones are too. Implies `CLOSED`. |
//! | `ENDED` | The state has been dropped. Nobody becomes the owner again. |
//! | `SERIAL` | The actor has a serial executor. Never changes. |
//!
//! A default actor with messages is always owned, by its one job. An actor with a serial executor has a job for each
//! message, and is owned only while one runs: each job carries a *ticket*, the number of its message, and a *keep* on
//! the actor's memory. That memory is freed once the actor has ended and has no handle and no keep.

use std::{fmt, mem};

use super::queue::Queue;
use super::room::Room;
use crate::Error;

const OWNED: u8 = 1 << 0;
const SUSPENDED: u8 = 1 << 1;
const WOKEN: u8 = 1 << 2;
const BACKLOG: u8 = 1 << 3;
const CLOSED: u8 = 1 << 4;
const KILLED: u8 = 1 << 5;
const ENDED: u8 = 1 << 6;
const SERIAL: u8 = 1 << 7;

#[repr(C)] // What a send writes comes first, far from what the reader writes.
pub(crate) struct State<C> {
    pub(crate) inbox: Queue<C>,
    /// How many messages have been accepted. It wraps, as tickets do.
    accepted: u32,
    flags: u8,
    /// The owner is waiting to restart.
    pub(crate) backs_off: bool,
    /// Part of the id of the thread that last wrote to the inbox.
    pub(crate) last_sender: u16,
    handles: u32,
    keeps: u32,
    /// The latest ticket whose job has run.
    due: u32,
    pub(crate) room: Option<Box<Room<C>>>,
    failure: Option<Error>,
}

/// What the caller must do once it has unlocked.
#[must_use]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Nothing,
    /// It is now the owner, and must schedule a turn.
    Turn,
    /// It now has a keep, and must enqueue a job with this ticket.
    Ticket(u32),
    /// It is now the owner, and must end the actor on the spot.
    End,
    /// It must free the memory.
    Free,
}

/// What came of an owner's wish to let go.
#[must_use]
pub(crate) enum Release {
    /// It is the owner no more.
    Idle,
    /// There is more to do, so it is still the owner.
    More,
    /// It is still the owner, and the actor must end.
    Finished,
}

/// How an actor ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Exit {
    /// By `stop`, or because its last handle was dropped. It handled every message that it had accepted.
    Stopped,
    /// By `kill`, or by its system's shutdown.
    Killed,
    /// By a panic, a faulty executor, or a setting that cannot work.
    Failed(Error),
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => f.write_str("stopped"),
            Self::Killed => f.write_str("killed"),
            Self::Failed(cause) => write!(f, "failed: {cause}"),
        }
    }
}

/// Two senders' jobs need not be in the order of their tickets.
#[inline]
pub(crate) fn later(ticket: u32, other: u32) -> u32 {
    if (other.wrapping_sub(ticket) as i32) > 0 { other } else { ticket }
}

fn increment(count: &mut u32) {
    *count = count.checked_add(1).expect("more than four billion references to one actor");
}

impl<C: 'static> State<C> {
    /// Idle, with one handle.
    #[inline]
    pub(crate) fn new(serial: bool) -> Self {
        let flags = if serial { SERIAL } else { 0 };
        Self {
            inbox: Queue::default(),
            accepted: 0,
            flags,
            backs_off: false,
            last_sender: 0,
            handles: 1,
            keeps: 0,
            due: 0,
            room: None,
            failure: None,
        }
    }

    #[inline]
    fn is(&self, any_of: u8) -> bool {
        self.flags & any_of != 0
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.is(CLOSED)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.is(ENDED)
    }

    pub(crate) fn has_handles(&self) -> bool {
        self.handles > 0
    }

    pub(crate) fn accepted(&self) -> u32 {
        self.accepted
    }

    pub(crate) fn due(&self) -> u32 {
        self.due
    }

    /// Whether the actor ends as soon as it has no messages.
    #[inline]
    pub(crate) fn is_leaving(&self) -> bool {
        self.is(CLOSED) || self.handles == 0
    }

    /// How the actor ends, or has ended, once it is closed.
    pub(crate) fn exit(&self) -> Exit {
        match &self.failure {
            Some(failure) => Exit::Failed(failure.clone()),
            None if self.is(KILLED) => Exit::Killed,
            None => Exit::Stopped,
        }
    }

    /// Counts a message. After `Next::Turn` it may go straight to the reader's side; otherwise it goes to the inbox.
    #[inline]
    pub(crate) fn accept(&mut self) -> Next {
        self.accepted = self.accepted.wrapping_add(1);
        if self.is(SERIAL) {
            self.ticket(self.accepted)
        } else if self.claim() {
            Next::Turn
        } else {
            Next::Nothing
        }
    }

    #[inline]
    fn ticket(&mut self, ticket: u32) -> Next {
        self.add_keep();
        Next::Ticket(ticket)
    }

    /// Makes the caller the owner, if there is none.
    #[inline]
    pub(crate) fn claim(&mut self) -> bool {
        let free = !self.is(OWNED | ENDED);
        if free {
            self.flags |= OWNED;
        }
        free
    }

    /// Makes the caller the owner, if the actor is open and it would overtake nobody.
    #[inline]
    pub(crate) fn claim_idle(&mut self) -> bool {
        let queued = !self.inbox.is_empty() || self.room.as_ref().is_some_and(|room| room.has_waiters());
        !self.is(CLOSED | BACKLOG) && !queued && self.claim()
    }

    /// A job has come to run. If there is an owner, the ticket is left for it.
    #[inline]
    pub(crate) fn claim_with_ticket(&mut self, ticket: u32) -> bool {
        self.leave_ticket(ticket);
        self.claim()
    }

    #[inline]
    pub(crate) fn leave_ticket(&mut self, ticket: u32) {
        self.due = later(self.due, ticket);
    }

    /// Makes the caller the owner, unless the present one is running or queued.
    pub(crate) fn seize(&mut self) -> bool {
        self.unsuspend() || self.claim()
    }

    fn unsuspend(&mut self) -> bool {
        let suspended = self.is(SUSPENDED);
        self.flags &= !SUSPENDED;
        suspended
    }

    /// Moves the inbox to the reader's side, if that is empty.
    #[inline]
    pub(crate) fn refill(&mut self, own: &mut Queue<C>) {
        if own.is_empty() && !self.inbox.is_empty() {
            mem::swap(own, &mut self.inbox);
        }
    }

    /// The usual case of `release`, which is on every hop: the owner of a default actor has nothing left on its side.
    #[inline]
    pub(crate) fn release_if_quiet(&mut self) -> bool {
        let is_quiet = self.flags & !WOKEN == OWNED && self.inbox.is_empty() && self.handles > 0;
        if is_quiet {
            self.flags = 0;
        }
        is_quiet
    }

    /// The owner lets go, unless it has more to do. `own` is the reader's side.
    #[inline]
    pub(crate) fn release(&mut self, own: &mut Queue<C>, started: u32, needs_attention: bool) -> Release {
        self.refill(own);
        let owed = if self.is(SERIAL) { self.due != started } else { !own.is_empty() };
        if owed || needs_attention {
            Release::More
        } else if own.is_empty() && self.is_leaving() {
            self.flags |= CLOSED;
            Release::Finished
        } else {
            self.disown(own);
            Release::Idle
        }
    }

    /// The owner of an actor with a serial executor lets go, and gets a keep and the ticket for one more job.
    pub(crate) fn hand_over(&mut self, own: &Queue<C>) -> u32 {
        self.disown(own);
        self.add_keep();
        self.due
    }

    #[inline]
    fn disown(&mut self, own: &Queue<C>) {
        self.flags = self.flags & !(OWNED | BACKLOG) | if own.is_empty() { 0 } else { BACKLOG };
    }

    /// The owner's async method is pending. Says whether it may wait; if not, the caller is still the owner.
    pub(crate) fn suspend(&mut self) -> bool {
        let waits = !self.is(WOKEN | KILLED);
        self.flags = self.flags & !WOKEN | if waits { SUSPENDED } else { 0 };
        waits
    }

    pub(crate) fn wake(&mut self) -> Next {
        if self.unsuspend() {
            return Next::Turn;
        }
        self.flags |= WOKEN;
        Next::Nothing
    }

    /// Makes sure that an owner will look at the actor.
    pub(crate) fn summon(&mut self) -> Next {
        if self.is(OWNED | ENDED) {
            self.wake()
        } else if self.is(SERIAL) {
            self.ticket(self.due)
        } else {
            self.flags |= OWNED;
            Next::Turn
        }
    }

    /// Says whether the actor was open.
    pub(crate) fn close(&mut self) -> bool {
        let open = !self.is(CLOSED);
        self.flags |= CLOSED;
        open
    }

    /// Says whether this is what ends the actor. The first cause stands.
    pub(crate) fn kill(&mut self, failure: Option<&Error>) -> bool {
        let first = !self.is(KILLED | ENDED);
        if first {
            self.flags |= CLOSED | KILLED;
            self.failure = failure.cloned();
        }
        first
    }

    /// The owner has dropped the state, and lets go for good.
    pub(crate) fn finish(&mut self) -> Next {
        self.flags = self.flags & !OWNED | ENDED;
        self.free_if_unused()
    }

    #[inline]
    pub(crate) fn add_handle(&mut self) {
        increment(&mut self.handles);
    }

    #[inline]
    pub(crate) fn drop_handle(&mut self) -> Next {
        self.handles -= 1;
        if self.handles > 0 || self.is(ENDED) {
            self.free_if_unused()
        } else if self.is(OWNED) {
            // A restart that is backing off has nothing left to wait for. An async method is not polled for this.
            if self.backs_off { self.wake() } else { Next::Nothing }
        } else if self.is(BACKLOG) || !self.inbox.is_empty() {
            Next::Nothing
        } else if self.is(SERIAL) {
            self.ticket(self.due)
        } else {
            self.flags |= OWNED | CLOSED;
            Next::End
        }
    }

    /// The owner has a message yet to handle, and will notice afterwards if this was the last handle.
    #[inline]
    pub(crate) fn drop_handle_while_owned(&mut self) {
        self.handles -= 1;
    }

    #[inline]
    pub(crate) fn add_keep(&mut self) {
        increment(&mut self.keeps);
    }

    #[inline]
    pub(crate) fn drop_keep(&mut self) -> Next {
        self.keeps -= 1;
        self.free_if_unused()
    }

    /// The caller still has a keep, or is the owner.
    pub(crate) fn drop_spare_keeps(&mut self, count: u32) {
        self.keeps -= count;
    }

    #[inline]
    fn free_if_unused(&self) -> Next {
        if self.is(ENDED) && self.handles == 0 && self.keeps == 0 { Next::Free } else { Next::Nothing }
    }
}
