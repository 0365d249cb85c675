//! Task groups, timers, blocking work, async handlers and bounded mailboxes, each with `items` in flight at once.

use std::time::{Duration, Instant};

use futures_lite::future::poll_once;

use super::counter::{Counter, ask};
use super::crowd;
use super::tasks::{in_batches, join_in_order};
use crate::library::{Address, Services};
use crate::sample::Sample;

const NAP: Duration = Duration::from_millis(1);
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy)]
pub enum Service {
    Group,
    /// Tasks that sleep for a millisecond. With few of them this shows how late the timer is.
    Sleep,
    /// Hour-long sleeps, each polled once and then dropped.
    CancelSleep,
    TimeoutAsk,
    SpawnBlocking,
    CallAsync,
    /// The items are the senders.
    Bounded {
        capacity: usize,
    },
}

impl Service {
    pub fn has_actors(self) -> bool {
        matches!(self, Self::TimeoutAsk | Self::CallAsync | Self::Bounded { .. })
    }

    pub fn run<L: Services>(self, items: u64, size: u64) -> Sample {
        match self {
            Self::Group => L::run(in_batches(items, size, |batch| L::sum_group((1..=batch).map(std::future::ready)))),
            Self::Sleep => L::run(sleep::<L>(items, size)),
            Self::CancelSleep => L::run(in_batches(items, size, cancel_sleeps::<L>)),
            Self::TimeoutAsk => L::run(timeout_ask::<L>(items, size)),
            Self::SpawnBlocking => L::run(in_batches(items, size, spawn_blocking::<L>)),
            Self::CallAsync => L::run(call_async::<L>(items, size)),
            Self::Bounded { capacity } => L::run(flood_bounded::<L>(capacity, items, size)),
        }
    }
}

async fn sleep<L: Services>(tasks: u64, size: u64) -> Sample {
    let work = |share| async move {
        let start = Instant::now();
        for _ in 0..share {
            L::sleep(NAP).await;
        }
        assert!(start.elapsed() >= NAP * share as u32, "woken early");
    };
    let (clock, sleeps) = crowd::<L, _>(tasks, size, work).await;
    clock.stop(sleeps)
}

async fn cancel_sleeps<L: Services>(batch: u64) -> u64 {
    let mut sleeps = Vec::with_capacity(batch as usize);
    let mut still_asleep = 0;
    for number in 1..=batch {
        let mut sleep = Box::pin(L::sleep(HOUR));
        if poll_once(&mut sleep).await.is_none() {
            still_asleep += number;
        }
        sleeps.push(sleep);
    }
    still_asleep
}

async fn spawn_blocking<L: Services>(batch: u64) -> u64 {
    join_in_order(batch, |number| L::spawn_blocking(move || number)).await
}

async fn timeout_ask<L: Services>(callers: u64, size: u64) -> Sample {
    let counter = L::start(Counter::<u64>::new());
    let work = |share| {
        let counter = counter.clone();
        async move { ask(share, || L::within(HOUR, counter.call(1))).await }
    };
    let (clock, calls) = crowd::<L, _>(callers, size, work).await;
    assert_eq!(counter.call(0).await, calls);
    clock.stop(calls)
}

async fn call_async<L: Services>(callers: u64, size: u64) -> Sample {
    let counter = L::start_awaiting();
    let work = |share| {
        let counter = counter.clone();
        async move { ask(share, || L::call_awaiting(&counter)).await }
    };
    let (clock, calls) = crowd::<L, _>(callers, size, work).await;
    assert_eq!(L::call_awaiting(&counter).await, calls + 1);
    clock.stop(calls)
}

async fn flood_bounded<L: Services>(capacity: usize, senders: u64, size: u64) -> Sample {
    let counter = L::start_bounded(capacity, Counter::<u64>::new());
    let work = |share| {
        let counter = counter.clone();
        async move {
            for _ in 0..share {
                L::send_bounded::<Counter>(&counter, 1).await;
            }
        }
    };
    let (clock, sent) = crowd::<L, _>(senders, size, work).await;
    assert_eq!(L::call_bounded::<Counter>(&counter, 0).await, sent);
    clock.stop(sent)
}
