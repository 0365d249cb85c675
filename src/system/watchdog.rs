//! The stall report: a worker that a handler blocks, or a main executor that nobody drives.
//!
//! The watchdog is a timer, set only while there is something to watch, so it does not wake an idle system.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::Mutex;

use super::Core;
use super::dead_letters::warn;
use crate::executors::unattended_main_loop;
use crate::pool::Peer;
use crate::time::{Moment, Set};

/// Rare enough to cost nothing that counts, and soon enough that the last look follows closely on the last job.
const LONGEST_TICK: Duration = Duration::from_millis(50);
const SHORTEST_TICK: Duration = Duration::from_millis(1);

pub(super) type Handler = Box<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Watchdog {
    system: Weak<Core>,
    threshold: Duration,
    handler: Option<Handler>,
    armed: AtomicBool,
    /// This system has sent jobs to the main executor while nobody drove it.
    watches_main_loop: AtomicBool,
    /// One for each worker, and the last for the main executor.
    suspects: Mutex<Vec<Suspect>>,
}

#[derive(Clone, Copy, Default)]
struct Suspect {
    /// What it was at, and since when.
    stuck: Option<((u64, u32), Moment)>,
    reported: bool,
}

impl Suspect {
    /// Says whether it has just been at the same `progress` for `threshold`. `None` is an idle one.
    fn has_stalled(&mut self, progress: Option<(u64, u32)>, now: Moment, threshold: Duration) -> bool {
        match self.stuck {
            Some((at, since)) if Some(at) == progress => {
                now.since(since) >= threshold && !std::mem::replace(&mut self.reported, true)
            }
            _ => {
                *self = Self { stuck: progress.map(|at| (at, now)), reported: false };
                false
            }
        }
    }
}

impl Watchdog {
    pub(super) fn new(system: Weak<Core>, threshold: Duration, handler: Option<Handler>) -> Arc<Self> {
        let (armed, watches_main_loop, suspects) = Default::default();
        Arc::new(Self { system, threshold, handler, armed, watches_main_loop, suspects })
    }

    /// Call after becoming something to watch. `wake` disarms before it looks, so one of the two sees the other.
    #[inline]
    pub(crate) fn arm(self: &Arc<Self>, system: &Core) {
        if !self.armed.load(SeqCst) && !self.armed.swap(true, SeqCst) {
            let tick = (self.threshold / 4).clamp(SHORTEST_TICK, LONGEST_TICK);
            let set = system.timers.set(system.timers.now().after(tick), None, &self.clone().into());
            if !matches!(set, Ok(Set::Waiting(_))) {
                self.armed.store(false, SeqCst);
            }
        }
    }

    pub(crate) fn watch_main_loop(self: &Arc<Self>, system: &Core) {
        self.watches_main_loop.store(true, SeqCst);
        self.arm(system);
    }

    /// Gives the reports that are due, and says whether there is anything left to watch.
    fn look(&self, system: &Core) -> (Vec<String>, bool) {
        let (now, threshold) = (system.timers.now(), self.threshold);
        let peers: Vec<_> = system.pool.iter().flat_map(|pool| pool.peers()).collect();
        let mut suspects = std::mem::take(&mut *self.suspects.lock());
        suspects.resize(peers.len() + 1, Suspect::default());
        let (main_loop, workers) = suspects.split_last_mut().expect("there is one for the main executor");
        let mut reports = Vec::new();

        for (index, (peer, suspect)) in peers.into_iter().zip(workers).enumerate() {
            let actor = peer.beacon.inspect(system);
            let progress = (peer.jobs_started(), actor.as_ref().map_or(0, |actor| actor.progress()));
            if suspect.has_stalled(peer.is_busy().then_some(progress), now, threshold) {
                reports.push(format!(
                    "{} has blocked worker {index} for {threshold:?}. Move work that blocks to `spawn_blocking`, or \
                     give the actor a `ThreadExecutor`.",
                    occupant(peer, system)
                ));
            }
        }

        let unattended = self.watches_main_loop.load(SeqCst).then(unattended_main_loop).flatten();
        if main_loop.has_stalled(unattended.map(|drives| (drives, 0)), now, threshold) {
            reports.push(format!(
                "the main executor has had jobs for {threshold:?}, and nobody drives it. Call \
                 `main_executor().run_until(..)` on the main thread, or `run_pending` from its event loop."
            ));
        }
        let watching =
            unattended.is_some() && !main_loop.reported || system.pool.iter().any(|pool| !pool.is_idle_but_for(0));
        *self.suspects.lock() = suspects;
        (reports, watching)
    }
}

/// What a busy worker is running.
pub(super) fn occupant(peer: &Peer, system: &Core) -> String {
    match (peer.beacon.inspect(system), peer.task_name()) {
        (Some(actor), _) => format!("a handler of {}", actor.label()),
        (None, Some(name)) => format!("task {name:?}"),
        (None, None) => "a task with no name".to_owned(),
    }
}

impl Wake for Watchdog {
    fn wake(self: Arc<Self>) {
        let Some(system) = self.system.upgrade().filter(|system| !system.is_closed()) else { return };
        self.armed.store(false, SeqCst);
        let (reports, watching) = self.look(&system);
        if watching {
            self.arm(&system);
        }
        for report in reports {
            self.handler.as_ref().map_or_else(|| warn(&report), |handler| handler(&report));
        }
    }
}
