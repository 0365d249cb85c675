use std::cell::Cell;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use crate::schedule::{context, enqueue_deferred};
use crate::sync::{AtomicBool, HOT_GAP, QUICK_CALL, Thread, current_thread, park, per_thread, spin_until};

/// Polls `future` on the calling thread until it is ready. It prefers no executor.
///
/// # Panics
/// On a worker of the pool, which must not block.
#[track_caller]
pub fn block_on<F: Future>(future: F) -> F::Output {
    assert!(
        !context::current().is_worker(),
        "`block_on` would block a worker of the pool: await the future instead, or move this code to `spawn_blocking`"
    );
    wait_for(future)
}

pub(crate) fn wait_for<F: Future>(future: F) -> F::Output {
    #[cfg(feature = "testing")]
    if let Some((simulator, system)) = crate::testing::Simulator::current() {
        return simulator.wait_for(&system, future);
    }
    per_thread!(static SPARE: Cell<Option<(Arc<Signal>, Waker)>> = Cell::new(None));
    let (signal, waker) = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| {
        let signal = Arc::new(Signal { woken: AtomicBool::new(false), thread: current_thread() });
        (signal.clone(), signal.into())
    });
    let mut future = pin!(future);
    let output = context::current().blocking(|| {
        loop {
            if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
            enqueue_deferred(false);
            signal.wait();
        }
    });
    _ = SPARE.try_with(|spare| spare.set(Some((signal, waker))));
    output
}

/// Has its own flag, as other code on the thread may use up the token of `park`.
struct Signal {
    woken: AtomicBool,
    thread: Thread,
}

impl Signal {
    fn wait(&self) {
        per_thread!(static LAST_WOKEN: Cell<Option<Instant>> = Cell::new(None));
        // After a longer gap the workers are asleep, and one may need this very core to wake.
        let now = Instant::now();
        if LAST_WOKEN.with(Cell::get).is_some_and(|last| now - last < HOT_GAP) {
            spin_until(now, QUICK_CALL, || self.woken.load(Relaxed));
        }
        while !self.woken.swap(false, Acquire) {
            park();
        }
        LAST_WOKEN.with(|last| last.set(Some(Instant::now())));
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.woken.swap(true, Release) {
            self.thread.unpark();
        }
    }
}
