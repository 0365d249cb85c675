//! What a random program is made of: a system, a few actors, and senders that race each other.

use std::time::Duration;

use onstage::{Actor, Error, Quota};
use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::sample::select;

/// Few, so that senders meet.
pub const ACTORS: usize = 3;

#[derive(Clone, Debug)]
pub struct Program {
    /// `None` replaces the pool with a single thread.
    pub workers: Option<usize>,
    pub actors: Vec<ActorPlan>,
    pub senders: Vec<SenderPlan>,
}

/// An executor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    Global,
    BlockingPool,
    SerialQueue,
    RunLoop,
    ThreadExecutor,
    Custom,
}

impl Site {
    pub const ALL: &[Site] =
        &[Site::Global, Site::BlockingPool, Site::SerialQueue, Site::RunLoop, Site::ThreadExecutor, Site::Custom];
    pub const SERIAL: &[Site] = Site::ALL.split_at(2).1;
    pub const THREAD_BOUND: &[Site] = Site::ALL.split_at(3).1;
}

#[derive(Clone, Copy, Debug)]
pub enum Home {
    Default,
    On(Site),
    Local(Site),
}

impl Home {
    pub fn site(self) -> Option<Site> {
        match self {
            Home::Default => None,
            Home::On(site) | Home::Local(site) => Some(site),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ActorPlan {
    pub home: Home,
    pub capacity: Option<usize>,
    pub quota: Option<Quota>,
    pub restarts: Option<u32>,
    pub backoff: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct SenderPlan {
    pub origin: Origin,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Thread,
    Task,
    TaskPreferring(Site),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub actor: usize,
    pub action: Action,
    /// What the handler does, if the action sends a message.
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug)]
pub enum Action {
    Send(SendKind),
    Call(CallKind, Fate),
    Reserve { waits: bool, then: PermitUse },
    AbandonReserve,
    Yield,
    End(Ending),
}

#[derive(Clone, Copy, Debug)]
pub enum SendKind {
    Common,
    Lazy,
    Tail,
}

impl SendKind {
    pub const ALL: &[SendKind] = &[SendKind::Common, SendKind::Lazy, SendKind::Tail];

    pub fn send<T: 'static>(self, to: &Actor<T>, handler: impl FnOnce(&mut T) + Send + 'static) -> Result<(), Error> {
        match self {
            SendKind::Common => to.send(handler),
            SendKind::Lazy => to.send_lazy(handler),
            SendKind::Tail => to.send_tail(handler),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum CallKind {
    Plain,
    Inline,
    /// Only threads may block: a task makes a plain call.
    Blocking,
    Async {
        yields: u8,
    },
}

/// What the caller does with a call's future, after polling it once.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    AwaitedNow,
    AwaitedLast,
    Dropped,
}

#[derive(Clone, Copy, Debug)]
pub enum PermitUse {
    Send,
    Call(Fate),
    Drop,
}

#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Stop,
    Kill,
}

#[derive(Clone, Copy, Debug)]
pub enum Effect {
    Nothing,
    Forward { to: usize, kind: SendKind },
    End(Ending),
    Panic,
}

pub fn programs() -> impl Strategy<Value = Program> {
    // An actor that ends early shows little else, so programs differ in how deadly they are.
    let senders = select(&[0, 1, 1, 6]).prop_flat_map(|danger| vec(senders(danger), 1..=4));
    (option::weighted(0.85, 1..=4usize), vec(actors(), ACTORS), senders)
        .prop_map(|(workers, actors, senders)| Program { workers, actors, senders })
}

fn actors() -> impl Strategy<Value = ActorPlan> {
    let home = prop_oneof![
        2 => Just(Home::Default),
        1 => select(Site::SERIAL).prop_map(Home::On),
        1 => select(Site::THREAD_BOUND).prop_map(Home::Local),
    ];
    let quota = (1..4u32, 0..20u64).prop_map(|(messages, micros)| Quota::new(messages, Duration::from_micros(micros)));
    let backoff = (1..300u64).prop_map(Duration::from_micros);
    (home, option::of(1..4usize), option::of(quota), option::of(0..6u32), option::of(backoff))
        .prop_map(|(home, capacity, quota, restarts, backoff)| ActorPlan { home, capacity, quota, restarts, backoff })
}

fn senders(danger: u32) -> impl Strategy<Value = SenderPlan> {
    let origin = prop_oneof![
        1 => Just(Origin::Thread),
        1 => Just(Origin::Task),
        2 => select(Site::ALL).prop_map(Origin::TaskPreferring),
    ];
    let step = (0..ACTORS, actions(danger), effects(danger)).prop_map(|(actor, action, effect)| Step {
        actor,
        action,
        effect,
    });
    (origin, vec(step, 0..60)).prop_map(|(origin, steps)| SenderPlan { origin, steps })
}

fn actions(danger: u32) -> impl Strategy<Value = Action> {
    let fate = || select(&[Fate::AwaitedNow, Fate::AwaitedLast, Fate::Dropped]);
    let call = prop_oneof![
        3 => select(&[CallKind::Plain, CallKind::Inline, CallKind::Blocking]),
        1 => (0..3u8).prop_map(|yields| CallKind::Async { yields }),
    ];
    let permit_use = prop_oneof![Just(PermitUse::Send), fate().prop_map(PermitUse::Call), Just(PermitUse::Drop)];
    prop_oneof![
        50 => select(SendKind::ALL).prop_map(Action::Send),
        50 => (call, fate()).prop_map(|(kind, fate)| Action::Call(kind, fate)),
        20 => (any::<bool>(), permit_use).prop_map(|(waits, then)| Action::Reserve { waits, then }),
        8 => Just(Action::AbandonReserve),
        8 => Just(Action::Yield),
        danger => endings().prop_map(Action::End),
    ]
}

fn effects(danger: u32) -> impl Strategy<Value = Effect> {
    prop_oneof![
        150 => Just(Effect::Nothing),
        50 => (0..ACTORS, select(SendKind::ALL)).prop_map(|(to, kind)| Effect::Forward { to, kind }),
        danger => endings().prop_map(Effect::End),
        5 * danger => Just(Effect::Panic),
    ]
}

fn endings() -> impl Strategy<Value = Ending> {
    select(&[Ending::Stop, Ending::Kill])
}
