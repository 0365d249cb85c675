//! Allocations and live bytes. The counts are the whole process's, so each test has a process of its own.

#[macro_use]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use onstage::{Actor, RunLoop, SerialQueue, TaskGroup, block_on, sleep, spawn, timeout, yield_now};
use support::{Gate, Kind, Stage, eventually, in_child_process, poll_once};

const HOUR: Duration = Duration::from_secs(3600);
/// What bounded caches may keep. Every test that allows it goes through many times as much.
const CACHES: isize = 1024 * 1024;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
static LIVE_BYTES: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    /// Set on the threads that send and receive. The stall watch, on the timer thread, goes by the clock.
    static COUNTS_ALLOCATIONS: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every request goes to the system allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(usize::from(COUNTS_ALLOCATIONS.get()), SeqCst);
        LIVE_BYTES.fetch_add(layout.size() as isize, SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size() as isize, SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The live bytes at some moment, to compare later ones with.
#[derive(Clone, Copy)]
struct Baseline(isize);

impl Baseline {
    fn now() -> Self {
        Self(LIVE_BYTES.load(SeqCst))
    }

    fn growth(self) -> isize {
        LIVE_BYTES.load(SeqCst) - self.0
    }

    #[track_caller]
    fn assert_only_caches_remain(self) {
        let growth = self.growth();
        assert!(growth <= CACHES, "{growth} more bytes are live");
    }

    /// Guards against a test that never used the memory which it expects back.
    #[track_caller]
    fn assert_well_exceeded(self) {
        let growth = self.growth();
        assert!(growth > 4 * CACHES, "only {growth} more bytes are live");
    }
}

fn alone_on(kind: Kind, test: impl FnOnce(&Stage) + Send + 'static) {
    in_child_process(move || Stage::run(kind, test));
}

/// Repeats `operation` until the caches are warm, and then counts the allocations of a thousand more, on this thread
/// and on the pool's only worker.
async fn allocations_when_warm(mut operation: impl AsyncFnMut()) -> usize {
    COUNTS_ALLOCATIONS.set(true);
    spawn(async { COUNTS_ALLOCATIONS.set(true) }).await.unwrap();
    let mut allocations = 0;
    for repeats in [5_000, 1_000] {
        let before = ALLOCATIONS.load(SeqCst);
        for _ in 0..repeats {
            operation().await;
        }
        allocations = ALLOCATIONS.load(SeqCst) - before;
    }
    allocations
}

/// Each kind of send, with a payload, and then a call so that the mailbox does not grow.
async fn send_and_call(actor: &Actor<u64>) {
    let payload = [1_u64; 8];
    let add = move |sum: &mut u64| *sum += black_box(payload)[0];
    actor.send(add).unwrap();
    actor.call(add).await.unwrap();
    actor.send_lazy(add).unwrap();
    actor.call(add).await.unwrap();
    actor.send_tail(add).unwrap();
    actor.call_inline(add).await.unwrap();
    actor.call_inline(add).await.unwrap();
}

#[test]
fn the_count_sees_allocations_on_both_sides_of_a_call() {
    alone_on(Kind::Pool(1), |_| {
        let actor = Actor::new(());
        let allocate = || drop(black_box(Box::new(7)));
        let twice = async || {
            allocate();
            actor.call(move |_| allocate()).await.unwrap();
        };
        assert!(block_on(allocations_when_warm(twice)) >= 2_000);
    });
}

#[test]
fn a_warm_send_or_call_on_the_pool_allocates_nothing() {
    alone_on(Kind::Pool(1), |stage| {
        let actor = Actor::new(0);
        assert_eq!(stage.run_task(allocations_when_warm(async move || send_and_call(&actor).await)), 0);
    });
}

#[test]
fn a_warm_send_or_call_through_an_address_allocates_nothing() {
    alone_on(Kind::Pool(1), |stage| {
        let address = Actor::new(0).to_ref(|sum, number: u64| *sum += number);
        let send_and_call = async move || {
            address.send(1).unwrap();
            address.call(1).await.unwrap();
        };
        assert_eq!(stage.run_task(allocations_when_warm(send_and_call)), 0);
    });
}

#[test]
fn a_warm_send_or_call_to_a_serial_queue_allocates_nothing() {
    alone_on(Kind::Pool(1), |stage| {
        let actor = Actor::on(SerialQueue::new(), 0);
        assert_eq!(stage.run_task(allocations_when_warm(async move || send_and_call(&actor).await)), 0);
    });
}

#[test]
fn a_warm_async_method_allocates_nothing() {
    alone_on(Kind::Pool(1), |stage| {
        let actor = Actor::new(());
        let call = async move || actor.call_async(async |_| yield_now().await).await.unwrap();
        assert_eq!(stage.run_task(allocations_when_warm(call)), 0);
    });
}

/// Two messages that meet in a mailbox need a larger chunk than one does. Across threads that is up to the scheduler, so
/// repeating an operation may never warm that size.
fn warm_the_caches_for_backlogs() {
    let (blocker, release) = (Actor::new(()), Gate::new());
    let held = release.clone();
    blocker.send(move |()| held.wait()).unwrap();
    let actors: Vec<_> = (0..200).map(|_| Actor::new(0)).collect();
    let payload = [1_u64; 8];
    for actor in actors.iter().chain(&actors) {
        actor.send(move |sum| *sum += black_box(payload)[0]).unwrap();
    }
    release.open();
    actors.iter().for_each(|actor| assert_eq!(actor.call_blocking(|sum| *sum).unwrap(), 2));
}

#[test]
fn a_warm_send_or_call_from_a_plain_thread_allocates_nothing() {
    alone_on(Kind::Pool(1), |_| {
        let actor = Actor::new(0);
        warm_the_caches_for_backlogs();
        assert_eq!(block_on(allocations_when_warm(async || send_and_call(&actor).await)), 0);
        assert_eq!(block_on(allocations_when_warm(async || actor.call_blocking(|sum| *sum += 1).unwrap())), 0);
    });
}

#[test]
fn an_idle_actor_takes_at_most_200_bytes_with_its_handle() {
    const ACTORS: isize = 100_000;
    alone_on(Kind::Pool(1), |stage| {
        let baseline = Baseline::now();
        let actors: Vec<_> = (0..ACTORS).map(Actor::new).collect();
        assert!(baseline.growth() <= 200 * ACTORS, "{} bytes each when new", baseline.growth() / ACTORS);
        let _actors = stage.run_task(async {
            for actor in &actors {
                actor.call(|n| *n += 1).await.unwrap();
            }
            actors
        });
        assert!(baseline.growth() <= 200 * ACTORS, "{} bytes each after use", baseline.growth() / ACTORS);
    });
}

/// Fills every mailbox from the only thread that could empty them, and then lets them drain.
fn burst_and_drain(stage: &Stage, actors: usize, messages_each: usize) {
    let actors: Arc<[_]> = (0..actors).map(|_| stage.actor(0)).collect();
    let idle = Baseline::now();
    stage.run_task(with!([actors], async move {
        let payload = [1_usize; 8];
        for actor in actors.iter() {
            (0..messages_each).for_each(|_| actor.send(move |count| *count += black_box(payload)[0]).unwrap());
        }
        idle.assert_well_exceeded();
        for actor in actors.iter() {
            assert_eq!(actor.call(|count| *count).await.unwrap(), messages_each);
        }
    }));
    // The last reply arrives before its thread has tidied up.
    eventually(|| idle.growth() <= CACHES);
}

#[test]
fn ten_thousand_drained_mailboxes_give_their_memory_back() {
    alone_on(Kind::Pool(1), |stage| burst_and_drain(stage, 10_000, 20));
}

#[test]
fn one_deep_mailbox_gives_its_memory_back_when_drained() {
    in_child_process(|| {
        for kind in [Kind::Pool(1), Kind::ThreadExecutor, Kind::RunLoop, Kind::SerialQueue] {
            Stage::run(kind, |stage| burst_and_drain(stage, 1, 150_000));
        }
    });
}

#[test]
fn a_run_loop_that_a_host_drives_gives_its_memory_back_when_drained() {
    alone_on(Kind::Pool(1), |_| {
        let run_loop = RunLoop::new();
        let actor = Actor::on(run_loop.clone(), ());
        let idle = Baseline::now();
        let burst = run_loop.spawn_local(async move {
            (0..150_000).for_each(|_| actor.send(|_| ()).unwrap());
            idle.assert_well_exceeded();
        });
        assert!(run_loop.run_pending(HOUR) > 150_000);
        block_on(burst).unwrap();
        idle.assert_only_caches_remain();
    });
}

#[test]
fn a_million_cancelled_hour_long_sleeps_leave_nothing_behind() {
    alone_on(Kind::Pool(1), |stage| {
        let baseline = Baseline::now();
        stage.run_task(async move {
            let mut sleeps: Vec<_> = (0..1_000_000).map(|_| Box::pin(sleep(HOUR))).collect();
            assert!(sleeps.iter_mut().all(|sleep| poll_once(sleep).is_pending()));
            baseline.assert_well_exceeded();
        });
        baseline.assert_only_caches_remain();
    });
}

#[test]
fn cancelled_sleeping_tasks_and_delayed_sends_leave_nothing_behind() {
    alone_on(Kind::Pool(1), |stage| {
        let actor = Actor::new(());
        let baseline = Baseline::now();
        stage.run_task(with!([actor], async move {
            let timers: Vec<_> =
                (0..50_000).flat_map(|_| [spawn(sleep(HOUR)), actor.send_after(HOUR, |_| ())]).collect();
            yield_now().await;
            baseline.assert_well_exceeded();
            timers.iter().for_each(|timer| timer.cancel());
            for timer in timers {
                timer.await.unwrap_err();
            }
        }));
        baseline.assert_only_caches_remain();
    });
}

#[test]
fn timeouts_that_never_fire_and_abandoned_watchers_leave_nothing_behind() {
    alone_on(Kind::Pool(1), |stage| {
        let actor = Actor::new(());
        let baseline = Baseline::now();
        stage.run_task(async move {
            for _ in 0..100_000 {
                timeout(HOUR, actor.call(|_| ())).await.unwrap().unwrap();
                assert!(poll_once(&mut Box::pin(actor.stopped())).is_pending());
            }
            baseline.assert_only_caches_remain();
        });
    });
}

#[test]
fn finished_children_free_their_futures_before_they_are_joined() {
    const CHILDREN: usize = 1_000;
    alone_on(Kind::Pool(1), |_| {
        let (mut group, finish) = (TaskGroup::new(), Gate::new());
        let baseline = Baseline::now();
        for _ in 0..CHILDREN {
            let (ballast, finished) = ([0_u8; 16 * 1024], finish.opened());
            group.spawn(async move {
                finished.await;
                black_box(&ballast);
            });
        }
        baseline.assert_well_exceeded();
        finish.open();
        eventually(|| baseline.growth() <= CACHES);
        assert_eq!(group.len(), CHILDREN);
    });
}

#[test]
fn a_long_lived_group_and_a_long_lived_actor_forget_their_finished_tasks() {
    alone_on(Kind::Pool(1), |stage| {
        let baseline = Baseline::now();
        stage.run_task(async move {
            let (mut group, actor) = (TaskGroup::new(), Actor::new(()));
            for _ in 0..100_000 {
                group.spawn(actor.spawn(|_| yield_now()));
                group.join_next().await.unwrap().unwrap().unwrap();
            }
            baseline.assert_only_caches_remain();
        });
    });
}

#[test]
fn an_actor_that_sends_to_itself_stays_flat() {
    fn again(left: &mut u32, baseline: Baseline) {
        baseline.assert_only_caches_remain();
        let myself = Actor::<u32>::current().unwrap();
        *left -= 1;
        if *left == 0 { myself.stop() } else { myself.send(move |left| again(left, baseline)).unwrap() }
    }
    in_child_process(|| {
        for kind in Kind::ALL {
            Stage::run(kind, |stage| {
                let (actor, baseline) = (stage.actor(150_000), Baseline::now());
                actor.send(move |left| again(left, baseline)).unwrap();
                let exit = block_on(actor.stopped());
                assert!(matches!(exit, onstage::Exit::Stopped), "{exit:?}");
            });
        }
    });
}

#[test]
fn systems_that_have_ended_leave_nothing_behind() {
    in_child_process(|| {
        let live_and_die = || {
            Stage::run(Kind::Pool(2), |stage| {
                let actor = Actor::new(0);
                actor.send_every(HOUR, |_| ());
                spawn(sleep(HOUR));
                stage.run_task(async move { send_and_call(&actor).await });
            });
        };
        live_and_die();
        let baseline = Baseline::now();
        (0..100).for_each(|_| live_and_die());
        // Far less than a system for each round. Threads that were not joined may still be on their way out.
        eventually(|| baseline.growth() < 100 * 256);
    });
}
