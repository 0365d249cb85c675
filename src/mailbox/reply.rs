//! A one-shot cell for the answer to a call, in recycled memory.
//!
//! | State | Who may touch `waker` and `answer` | Who frees the cell |
//! |---|---|---|
//! | `WAITING` | nobody | |
//! | `BUSY` | the side that set it, for a few instructions | |
//! | `ANSWERED` | the receiver | the receiver |
//! | `ABANDONED`, `GAVE_UP` | the replier | the replier |
//!
//! The store that sets one of the last three is the other side's final access.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};

use super::blocks;
use super::queue::Fate;
use crate::sync::{AtomicU8, Backoff, UnsafeCell};
use crate::unwind::{contain, discard};
use crate::{ActorId, Error, ErrorKind};

const WAITING: u8 = 0;
const BUSY: u8 = 1;
const ANSWERED: u8 = 2;
const ABANDONED: u8 = 3;
/// Like `ABANDONED`, but the caller has had an error in place of the answer.
const GAVE_UP: u8 = 4;

struct Shared<T> {
    state: AtomicU8,
    /// The receiver's own, in any state. It is kept here so that a `Reply` fits in two registers.
    memo: UnsafeCell<Memo>,
    waker: UnsafeCell<Option<Waker>>,
    answer: UnsafeCell<MaybeUninit<Result<T, Error>>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Memo {
    pub(crate) from: Option<ActorId>,
    /// Until the reply first waits.
    pub(crate) lead: Option<Lead>,
}

/// What a call knows about the job that will answer it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lead {
    NewJob,
    /// The actor was busy.
    EarlierJob,
}

pub(crate) struct Replier<T>(NonNull<Shared<T>>);

/// Lets go of the cell once it has given the answer.
pub(crate) struct Receiver<T>(Option<NonNull<Shared<T>>>);

// SAFETY: the answer moves from one side to the other, and is never shared.
unsafe impl<T: Send> Send for Replier<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Send for Receiver<T> {}
// SAFETY: `&Receiver` reaches only the atomic state.
unsafe impl<T: Send> Sync for Receiver<T> {}
impl<T> Unpin for Receiver<T> {}

#[inline]
pub(crate) fn channel<T>() -> (Replier<T>, Receiver<T>) {
    let cell = blocks::allocate(Layout::new::<Shared<T>>()).cast::<Shared<T>>();
    // SAFETY: the block fits a `Shared<T>`, and is ours.
    unsafe {
        cell.write(Shared {
            state: AtomicU8::new(WAITING),
            memo: UnsafeCell::new(Memo::default()),
            waker: UnsafeCell::new(None),
            answer: UnsafeCell::new(MaybeUninit::uninit()),
        });
    }
    (Replier(cell), Receiver(Some(cell)))
}

/// Moves from `WAITING` to `BUSY`. Fails with the state in which the other side has left the cell.
#[inline]
fn occupy(state: &AtomicU8) -> Result<(), u8> {
    let mut backoff = Backoff::new();
    loop {
        match state.compare_exchange(WAITING, BUSY, Acquire, Acquire) {
            Ok(_) => return Ok(()),
            Err(BUSY) => backoff.wait(),
            Err(left) => return Err(left),
        }
    }
}

/// # Safety
/// Both sides are done with the cell, and its waker and answer are gone.
#[inline]
unsafe fn free<T>(cell: NonNull<Shared<T>>) {
    // SAFETY: `channel` allocated it with this layout.
    unsafe { blocks::release(cell.cast(), Layout::new::<Shared<T>>()) }
}

impl<T> Replier<T> {
    /// Never unwinds. An answer that nobody waits for is dropped here.
    #[inline]
    pub(crate) fn answer(self, answer: Result<T, Error>) -> Fate {
        let cell = ManuallyDrop::new(self).0;
        // SAFETY: the cell lives until this side has set `ANSWERED`, and the table says who has the fields.
        unsafe {
            let shared = cell.as_ptr();
            if let Err(left) = occupy(&(*shared).state) {
                free(cell);
                discard(answer);
                return if left == GAVE_UP { Fate::Told } else { Fate::DeadLetter };
            }
            (*(*shared).answer.get()).write(answer);
            let waker = (*(*shared).waker.get()).take();
            (*shared).state.store(ANSWERED, Release);
            if let Some(waker) = waker {
                contain(|| waker.wake());
            }
        }
        Fate::Told
    }

    #[cold]
    pub(crate) fn fail(self, why: &Error) -> Fate {
        self.answer(Err(why.clone()))
    }
}

impl<T> Drop for Replier<T> {
    #[cold]
    fn drop(&mut self) {
        _ = Self(self.0).fail(&Error::new(ErrorKind::Stopped, "the call was dropped before it was answered"));
    }
}

impl<T> Receiver<T> {
    #[inline]
    pub(crate) fn is_answered(&self) -> bool {
        // SAFETY: the cell lives as long as this side holds it.
        self.0.is_some_and(|cell| unsafe { &(*cell.as_ptr()).state }.load(Acquire) == ANSWERED)
    }

    /// `None` once the answer has been taken.
    #[inline]
    pub(crate) fn memo(&mut self) -> Option<&mut Memo> {
        // SAFETY: the cell lives as long as this side holds it, and the replier leaves this field alone.
        self.0.map(|cell| unsafe { &mut *(*cell.as_ptr()).memo.get() })
    }

    /// The answer, if it has come.
    #[inline]
    pub(crate) fn try_take(&mut self) -> Option<Result<T, Error>> {
        if !self.is_answered() {
            return None;
        }
        let cell = self.0.take()?;
        // SAFETY: once answered the cell is this side's. The replier wrote the answer and took the waker.
        unsafe {
            let answer = (*cell.as_ref().answer.get()).assume_init_read();
            free(cell);
            Some(answer)
        }
    }

    #[inline]
    pub(crate) fn poll(&mut self, waker: &Waker) -> Poll<Result<T, Error>> {
        if !self.is_answered() {
            // Cloning and dropping a waker is user code, so neither happens while the cell is busy.
            drop(self.replace_waker(Some(waker.clone()), WAITING));
        }
        self.try_take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Stops waiting, unless the answer has just come.
    pub(crate) fn give_up(&mut self) -> Option<Result<T, Error>> {
        self.leave(GAVE_UP)
    }

    fn leave(&mut self, state: u8) -> Option<Result<T, Error>> {
        let left_over = self.replace_waker(None, state);
        if left_over.is_ok() {
            self.0 = None;
        }
        self.try_take()
    }

    /// Swaps the waker and moves to `next`, unless the answer has come. Gives back whichever waker is left over.
    #[inline]
    fn replace_waker(&mut self, waker: Option<Waker>, next: u8) -> Result<Option<Waker>, Option<Waker>> {
        let shared = self.0.expect("a reply was polled after it had completed").as_ptr();
        // SAFETY: the cell lives until this side has left it, and while it is busy the waker is ours.
        unsafe {
            if occupy(&(*shared).state).is_err() {
                return Err(waker);
            }
            let earlier = mem::replace(&mut *(*shared).waker.get(), waker);
            (*shared).state.store(next, Release);
            Ok(earlier)
        }
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            discard(self.leave(ABANDONED));
        }
    }
}
