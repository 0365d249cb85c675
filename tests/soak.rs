//! Floods actors that panic, stop and are replaced, on pools of several sizes. The books must balance and live memory
//! must stay flat.
//!
//! ```text
//! cargo test --test soak                                       # a few seconds
//! cargo test --release --test soak -- --seconds 600            # shared among the pool sizes
//! cargo test --release --test soak -- --messages 100000000     # on each pool size
//! ```

#[path = "support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use onstage::{
    Actor, ActorSystem, Error, ErrorKind, Restart, SerialQueue, TaskGroup, ThreadExecutor, block_on, yield_now,
};
use parking_lot::Mutex;

use support::{eventually, watchdog};

const POOL_SIZES: [usize; 4] = [1, 2, 8, 64];
const DRIVERS: usize = 8;
const SEATS: usize = 48;
/// The actors in the first seats are never stopped, so whatever a single actor hoards adds up.
const PERMANENT_SEATS: usize = 4;
const BURSTS_PER_ROUND: usize = 24;
const LONGEST_BURST: usize = 128;
const MESSAGES_PER_PANIC: u32 = 2_000;
const BURSTS_PER_ENDING: u32 = 32;
/// Enough for a trend in memory, and for every kind of mishap, however slow the machine.
const FEWEST_ROUNDS: usize = 16;
/// Bounded caches are still filling up in a short run.
const CACHE_ALLOWANCE: usize = 256 * 1024;

fn main() {
    let options = Options::parse(std::env::args().skip(1));
    let name = |workers: usize| format!("books_balance_and_memory_stays_flat_on_a_pool_of_{workers}");
    let selected: Vec<_> = POOL_SIZES.into_iter().filter(|&workers| options.selects(&name(workers))).collect();
    for &workers in &selected {
        if options.list {
            println!("{}: test", name(workers));
        } else {
            soak(workers, options.duration / selected.len() as u32, options.messages);
        }
    }
}

/// Ours, and as much of the standard harness's as `cargo test` and `cargo nextest` pass to every test binary.
#[derive(Default)]
struct Options {
    duration: Duration,
    messages: u64,
    list: bool,
    only_ignored: bool,
    exact: bool,
    filters: Vec<String>,
    skips: Vec<String>,
}

impl Options {
    fn parse(arguments: impl Iterator<Item = String>) -> Self {
        let mut options = Self { duration: Duration::from_secs(2), ..Self::default() };
        let mut words = arguments.flat_map(|argument| argument.splitn(2, '=').map(String::from).collect::<Vec<_>>());
        while let Some(word) = words.next() {
            let mut value = || words.next().unwrap_or_else(|| panic!("{word} needs a value"));
            match word.as_str() {
                "--seconds" => options.duration = Duration::from_secs_f64(value().parse().expect("--seconds")),
                "--messages" => options.messages = value().parse().expect("--messages"),
                "--list" => options.list = true,
                "--ignored" => options.only_ignored = true,
                "--exact" => options.exact = true,
                "--skip" => options.skips.push(value()),
                "--format" | "--color" | "--test-threads" | "--logfile" | "--shuffle-seed" | "-Z" => drop(value()),
                flag if flag.starts_with('-') => {}
                _ => options.filters.push(word),
            }
        }
        options
    }

    fn selects(&self, name: &str) -> bool {
        let matches = |filter: &String| if self.exact { name == filter } else { name.contains(filter.as_str()) };
        let wanted = self.filters.is_empty() || self.filters.iter().any(matches);
        wanted && !self.only_ignored && !self.skips.iter().any(matches)
    }
}

/// Runs rounds until both `duration` and `messages` are reached.
fn soak(workers: usize, duration: Duration, messages: u64) {
    let system = Arc::new(ActorSystem::builder().workers(workers).on_dead_letter(|_| ()).build().unwrap());
    let roster = Arc::new(system.enter(Roster::new));
    let started = Instant::now();
    let mut live_bytes = Vec::<usize>::new();
    while live_bytes.len() < FEWEST_ROUNDS || started.elapsed() < duration || BOOKS.attempts.get() < messages {
        let (system, roster, round) = (system.clone(), roster.clone(), live_bytes.len());
        watchdog(move || system.enter(|| run_round(&roster, round)));
        live_bytes.push(LIVE_BYTES.load(Ordering::Relaxed) - live_bytes.capacity() * size_of::<usize>());
    }
    let elapsed = started.elapsed();
    drop(roster);
    let dead_letters = watchdog(move || {
        eventually(|| BOOKS.states_dropped.get() >= BOOKS.states_made.get());
        system.shutdown(Duration::from_secs(30)).unwrap();
        system.stats().dead_letters
    });

    println!("a pool of {workers}, for {elapsed:.1?}:");
    BOOKS.close(dead_letters);
    assert_flat(&live_bytes);
}

fn assert_flat(live_bytes: &[usize]) {
    let quarters: Vec<_> = live_bytes.chunks(live_bytes.len().div_ceil(4)).map(median).collect();
    let kibibytes: Vec<_> = quarters.iter().map(|bytes| bytes / 1024).collect();
    println!("  live KiB between rounds, the median of each quarter: {kibibytes:?}");
    // The first quarter is the warm-up.
    assert!(quarters[3] <= quarters[1] + CACHE_ALLOWANCE, "live memory keeps growing");
}

fn median(samples: &[usize]) -> usize {
    *samples.to_vec().select_nth_unstable(samples.len() / 2).1
}

/// Ends with every mailbox empty.
fn run_round(roster: &Arc<Roster>, round: usize) {
    let mut drivers = TaskGroup::new();
    for index in 0..DRIVERS {
        let rng = Rng::with_seed((round * DRIVERS + index) as u64);
        let driver = Driver { roster: roster.clone(), index, rng, sequence: (round as u64) << 32 };
        match index {
            0 => drivers.spawn_on(roster.thread.clone(), driver.run()),
            _ => drivers.spawn(driver.run()),
        }
    }
    while let Some(finished) = block_on(drivers.join_next()) {
        finished.unwrap();
    }
    eventually(|| BOOKS.letters_dropped.get() >= BOOKS.attempts.get());
}

struct Roster {
    seats: Vec<Mutex<Actor<State>>>,
    thread: Arc<ThreadExecutor>,
    queue: Arc<SerialQueue>,
}

impl Roster {
    fn new() -> Self {
        let (thread, queue) = (ThreadExecutor::new("soak").unwrap(), SerialQueue::new());
        let mut roster = Self { seats: Vec::new(), thread, queue };
        roster.seats = (0..SEATS).map(|seat| Mutex::new(roster.start(seat))).collect();
        roster
    }

    fn start(&self, seat: usize) -> Actor<State> {
        let builder = match seat % 12 {
            1 | 5 => Actor::builder().capacity(LONGEST_BURST / 2),
            2 => Actor::builder().executor(self.thread.clone()),
            3 => Actor::builder().executor(self.queue.clone()),
            _ => Actor::builder(),
        };
        let make = || Ok(State::new());
        match seat {
            0..PERMANENT_SEATS => builder.supervise(Restart::at_most(1_000, Duration::from_millis(1)), make),
            _ if seat.is_multiple_of(5) => builder.supervise(Restart::at_most(2, Duration::from_secs(3_600)), make),
            _ => builder.start(State::new()),
        }
    }

    fn occupant(&self, seat: usize) -> Actor<State> {
        self.seats[seat].lock().clone()
    }

    fn replace(&self, seat: usize) {
        let successor = self.start(seat);
        let _predecessor = std::mem::replace(&mut *self.seats[seat].lock(), successor);
    }
}

struct Driver {
    roster: Arc<Roster>,
    index: usize,
    rng: Rng,
    sequence: u64,
}

impl Driver {
    async fn run(mut self) {
        for _ in 0..BURSTS_PER_ROUND {
            let seat = self.rng.usize(..SEATS);
            let actor = self.roster.occupant(seat);
            for _ in 0..self.rng.usize(..LONGEST_BURST) {
                send(&actor, self.letter(), self.rng.u8(..));
            }
            if seat >= PERMANENT_SEATS && self.rng.u32(..BURSTS_PER_ENDING) == 0 {
                self.end(seat, &actor);
            }
            // Waiting for a reply keeps the backlog bounded.
            match self.call(&actor).await {
                Err(error) if error.kind() == ErrorKind::Stopped => {
                    BOOKS.refused.add();
                    self.roster.replace(seat);
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Panicked, "{error}"),
                Ok(()) => {}
            }
        }
    }

    fn letter(&mut self) -> Letter {
        self.sequence += 1;
        let relay_to = (self.rng.u8(..16) == 0).then(|| self.roster.occupant(self.rng.usize(..SEATS)));
        Letter::new(Some((self.index, self.sequence)), relay_to, self.rng.u32(..MESSAGES_PER_PANIC) == 0)
    }

    fn end(&mut self, seat: usize, actor: &Actor<State>) {
        BOOKS.endings.add();
        match self.rng.u8(..3) {
            0 => actor.stop(),
            1 => actor.kill(),
            _ => self.roster.replace(seat),
        }
    }

    async fn call(&mut self, actor: &Actor<State>) -> Result<(), Error> {
        let letter = self.letter();
        match self.rng.u8(..4) {
            0 => actor.call(|state| letter.open(state)).await,
            1 => actor.call_inline(|state| letter.open(state)).await,
            2 => actor.reserve().await?.call(|state| letter.open(state)).await,
            _ => {
                let method = async move |state: &mut State| {
                    yield_now().await;
                    letter.open(state);
                };
                actor.call_async(method).await
            }
        }
    }
}

fn send(actor: &Actor<State>, letter: Letter, kind: u8) {
    let handler = |state: &mut State| letter.open(state);
    let sent = match kind % 3 {
        0 => actor.send(handler),
        1 => actor.send_lazy(handler),
        _ => actor.send_tail(handler),
    };
    if sent.is_err() {
        BOOKS.refused.add();
    }
}

struct State {
    latest_from: [u64; DRIVERS],
}

impl State {
    fn new() -> Self {
        BOOKS.states_made.add();
        Self { latest_from: [0; DRIVERS] }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        BOOKS.states_dropped.add();
    }
}

/// What every message captures.
struct Letter {
    /// The driver and its sequence number. A relayed letter has none.
    stamp: Option<(usize, u64)>,
    relay_to: Option<Actor<State>>,
    explodes: bool,
}

impl Letter {
    fn new(stamp: Option<(usize, u64)>, relay_to: Option<Actor<State>>, explodes: bool) -> Self {
        BOOKS.attempts.add();
        Self { stamp, relay_to, explodes }
    }

    fn open(self, state: &mut State) {
        BOOKS.handled.add();
        let Some((driver, sequence)) = self.stamp else { return };
        if std::mem::replace(&mut state.latest_from[driver], sequence) >= sequence {
            BOOKS.overtaken.add();
        }
        if let Some(next) = &self.relay_to {
            send(next, Letter::new(None, None, false), sequence as u8);
        }
        if self.explodes {
            BOOKS.panics.add();
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("on purpose"));
        }
    }
}

impl Drop for Letter {
    fn drop(&mut self) {
        BOOKS.letters_dropped.add();
    }
}

struct Count(AtomicU64);

impl Count {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    fn add(&self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::SeqCst)
    }

    fn take(&self) -> u64 {
        self.0.swap(0, Ordering::SeqCst)
    }
}

struct Books {
    attempts: Count,
    handled: Count,
    refused: Count,
    overtaken: Count,
    panics: Count,
    endings: Count,
    letters_dropped: Count,
    states_made: Count,
    states_dropped: Count,
}

static BOOKS: Books = Books {
    attempts: Count::new(),
    handled: Count::new(),
    refused: Count::new(),
    overtaken: Count::new(),
    panics: Count::new(),
    endings: Count::new(),
    letters_dropped: Count::new(),
    states_made: Count::new(),
    states_dropped: Count::new(),
};

impl Books {
    /// Checks the totals, and leaves them at zero for the next pool.
    fn close(&self, dead_letters: u64) {
        let (attempts, handled, refused) = (self.attempts.take(), self.handled.take(), self.refused.take());
        let (panics, endings, states) = (self.panics.take(), self.endings.take(), self.states_made.take());
        println!("  {attempts} messages: {handled} handled, {refused} refused, {dead_letters} dead letters");
        println!("  {panics} panics, {endings} actors stopped, killed or dropped, {states} states made");
        assert_eq!(attempts, handled + refused + dead_letters, "the books do not balance");
        assert_eq!(self.letters_dropped.take(), attempts, "captured values dropped");
        assert_eq!(self.states_dropped.take(), states, "states dropped");
        assert_eq!(self.overtaken.take(), 0, "messages out of order");
        assert!([panics, endings, refused, dead_letters].iter().all(|&count| count > 0), "the run was too gentle");
    }
}

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Weighing = Weighing;

struct Weighing;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Weighing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Ordering::Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
