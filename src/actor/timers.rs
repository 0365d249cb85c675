//! Messages that are sent later.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::cell::Extras;
use crate::system::SystemRef;
use crate::task::Rare;
use crate::time::Sleep;
use crate::{Actor, Error, ErrorKind, Interval, JoinHandle};

impl<T: 'static> Actor<T> {
    /// Sends a message once `delay` has passed, waiting for room if it must.
    ///
    /// The timer does not keep the actor going, and is cancelled when the actor ends or restarts.
    pub fn send_after(&self, delay: Duration, f: impl FnOnce(&mut T) + Send + 'static) -> JoinHandle<()> {
        let (due, actor) = (Sleep::new(SystemRef::new(self.0.system()), delay), self.0.extras().clone());
        self.start_timer(async move {
            due.await;
            let room = Self::from_handle(actor.revive()?).reserve();
            room.await.ok()?.send(f).ok()
        })
    }

    /// Sends a message every `period`, first one period from now. Each waits until the last has been handled, so they
    /// never pile up.
    ///
    /// The timer does not keep the actor going, and is cancelled when the actor ends or restarts.
    pub fn send_every(&self, period: Duration, mut f: impl FnMut(&mut T) + Send + 'static) -> JoinHandle<()> {
        let (mut ticks, actor) = (Interval::new(SystemRef::new(self.0.system()), period), self.0.extras().clone());
        self.start_timer(async move {
            loop {
                ticks.tick().await;
                let Some(_tick) = Tick::begin(&actor) else { continue };
                let handled = Self::from_handle(actor.revive()?).call(move |state| {
                    f(state);
                    f
                });
                f = handled.await.ok()?;
            }
        })
    }

    /// The future gives `None` if the actor takes no more messages.
    fn start_timer(&self, timer: impl Future<Output = Option<()>> + Send + 'static) -> JoinHandle<()> {
        let actor = self.0.extras().clone();
        self.launch(Rare { is_timer: true, ..Rare::default() }).spawn_with(timer, move |outcome| {
            outcome?
                .ok_or_else(|| Error::new(ErrorKind::Cancelled, format!("a timer of {} was cancelled", actor.label())))
        })
    }
}

/// A tick that is queued or running.
struct Tick<'a>(&'a Arc<Extras>);

impl<'a> Tick<'a> {
    /// Slow ticks of two timers could keep a mailbox from ever being empty. So once the last handle is gone, a tick
    /// that would overlap another is skipped.
    fn begin(actor: &'a Arc<Extras>) -> Option<Self> {
        let (overlaps, tick) = (actor.ticks_under_way.fetch_add(1, Relaxed) > 0, Self(actor));
        (!overlaps || actor.upgrade().is_some()).then_some(tick)
    }
}

impl Drop for Tick<'_> {
    fn drop(&mut self) {
        self.0.ticks_under_way.fetch_sub(1, Relaxed);
    }
}
