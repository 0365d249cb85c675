//! The record of a run, and the rules that it must obey whichever way the races went.
//!
//! The library contains a handler's panics, so nothing here asserts during the run: faults are kept for the audit.

use std::collections::HashMap;

use onstage::{Error, ErrorKind, Exit};
use parking_lot::Mutex;

use crate::program::{ActorPlan, Effect, Ending};
use crate::world::actor_name;

/// Rises in the order in which each sender sends.
pub type MessageId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    Script(usize),
    Actor(usize),
}

/// What the sender saw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Accepted,
    /// Turned away by a way of sending that does not wait for room.
    NoRoom,
    Replied(MessageId),
    Failed(ErrorKind),
    /// The call's future was dropped before it was ready.
    Abandoned,
    /// The sender got a permit and dropped it.
    Withheld,
}

impl Outcome {
    pub fn of_send(result: Result<(), Error>) -> Self {
        match result.map_err(|error| error.kind()) {
            Ok(()) => Outcome::Accepted,
            Err(ErrorKind::Full) => Outcome::NoRoom,
            Err(kind) => Outcome::Failed(kind),
        }
    }

    pub fn of_call(result: Result<MessageId, Error>) -> Self {
        result.map_or_else(|error| Outcome::Failed(error.kind()), Outcome::Replied)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Unhandled,
    /// Only a `call_async` that is killed stays here.
    Begun,
    Finished,
}

#[derive(Debug)]
struct Attempt {
    sender: Sender,
    actor: usize,
    panics: bool,
    /// A `stop` or `kill` had already returned.
    too_late: bool,
    outcome: Option<Outcome>,
    progress: Progress,
    drops: u32,
}

#[derive(Debug, Default)]
struct Life {
    bounded: bool,
    restarts: u32,
    stopped: bool,
    killed: bool,
    panics: u32,
    begun_since_kill: u32,
    states_made: u32,
    states_dropped: u32,
    inside: Option<MessageId>,
    latest_from: HashMap<Sender, MessageId>,
}

impl Life {
    fn failed(&self) -> bool {
        self.panics > self.restarts
    }

    /// Whether it may have left accepted messages unhandled.
    fn cut_short(&self) -> bool {
        self.killed || self.failed()
    }

    fn may_refuse(&self) -> bool {
        self.stopped || self.cut_short()
    }

    fn explains(&self, id: MessageId, attempt: &Attempt) -> bool {
        use {ErrorKind::*, Outcome::*, Progress::*};
        match (attempt.outcome.expect("every attempt has an outcome"), attempt.progress) {
            (Failed(Stopped), Unhandled) => self.may_refuse(),
            _ if attempt.too_late => false,
            (Accepted | Abandoned, Finished) | (Withheld, Unhandled) => true,
            (Replied(reply), Finished) => reply == id && !attempt.panics,
            (Failed(Panicked), Finished) => attempt.panics,
            (Failed(Stopped | Cancelled) | Abandoned, Begun) => self.killed,
            (Accepted, Unhandled) => self.cut_short(),
            (Abandoned, Unhandled) => self.bounded || self.cut_short(),
            (NoRoom, Unhandled) => self.bounded,
            _ => false,
        }
    }

    fn audit(&self, exit: &Exit) {
        let explained = match exit {
            Exit::Stopped => !self.failed(),
            Exit::Killed => self.killed,
            Exit::Failed(error) => error.kind() == ErrorKind::Panicked && self.panics > 0 && self.cut_short(),
            _ => false,
        };
        assert!(explained, "nothing explains the exit {exit:?}: {self:?}");
        assert!(self.panics <= self.restarts + 1, "it went on past its restart limit: {self:?}");
        assert!(self.states_made <= self.panics.min(self.restarts) + 1, "it restarted without cause: {self:?}");
        assert_eq!(self.states_dropped, self.states_made, "states dropped and made: {self:?}");
        // One may have been taken from the mailbox just before the kill.
        assert!(self.begun_since_kill <= 1, "it went on after a kill: {self:?}");
    }
}

#[derive(Default)]
struct Books {
    attempts: Vec<Attempt>,
    lives: Vec<Life>,
    faults: Vec<String>,
}

pub struct Ledger(Mutex<Books>);

impl Ledger {
    pub fn new(plans: &[ActorPlan]) -> Self {
        let life = |plan: &ActorPlan| Life {
            bounded: plan.capacity.is_some(),
            restarts: plan.restarts.unwrap_or(0),
            ..Life::default()
        };
        Self(Mutex::new(Books { lives: plans.iter().map(life).collect(), ..Books::default() }))
    }

    pub fn require(&self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds {
            self.0.lock().faults.push(fault());
        }
    }

    pub fn attempt(&self, sender: Sender, actor: usize, effect: Effect) -> MessageId {
        let Books { attempts, lives, .. } = &mut *self.0.lock();
        attempts.push(Attempt {
            sender,
            actor,
            panics: matches!(effect, Effect::Panic),
            too_late: lives[actor].stopped || lives[actor].killed,
            outcome: None,
            progress: Progress::Unhandled,
            drops: 0,
        });
        attempts.len() - 1
    }

    pub fn conclude(&self, id: MessageId, outcome: Outcome) {
        self.0.lock().attempts[id].outcome = Some(outcome);
    }

    pub fn begin(&self, id: MessageId) {
        let Books { attempts, lives, faults } = &mut *self.0.lock();
        let attempt = &mut attempts[id];
        let life = &mut lives[attempt.actor];
        attempt.progress = Progress::Begun;
        life.begun_since_kill += u32::from(life.killed);
        if let Some(other) = life.inside.replace(id) {
            faults.push(format!("message {id} began while {other} had the actor"));
        }
        if let Some(latest) = life.latest_from.insert(attempt.sender, id).filter(|&latest| latest >= id) {
            faults.push(format!("message {id} ran after {latest}, from the same sender"));
        }
    }

    pub fn finish(&self, id: MessageId) {
        let Books { attempts, lives, .. } = &mut *self.0.lock();
        let attempt = &mut attempts[id];
        attempt.progress = Progress::Finished;
        lives[attempt.actor].inside = None;
        lives[attempt.actor].panics += u32::from(attempt.panics);
    }

    pub fn ended(&self, actor: usize, ending: Ending) {
        let life = &mut self.0.lock().lives[actor];
        match ending {
            Ending::Stop => life.stopped = true,
            Ending::Kill => life.killed = true,
        }
    }

    pub fn state_made(&self, actor: usize) {
        self.0.lock().lives[actor].states_made += 1;
    }

    pub fn state_dropped(&self, actor: usize) {
        self.0.lock().lives[actor].states_dropped += 1;
    }

    pub fn message_dropped(&self, id: MessageId) {
        self.0.lock().attempts[id].drops += 1;
    }

    pub fn every_message_is_dropped(&self) -> bool {
        self.0.lock().attempts.iter().all(|attempt| attempt.drops > 0)
    }

    pub fn audit(&self, exits: &[Exit], dead_letters: &[Error]) {
        let Books { attempts, lives, faults } = &*self.0.lock();
        assert!(faults.is_empty(), "{faults:#?}");

        for (id, attempt) in attempts.iter().enumerate() {
            let life = &lives[attempt.actor];
            assert_eq!(attempt.drops, 1, "drops of message {id}: {attempt:?}");
            assert!(life.explains(id, attempt), "nothing explains message {id}: {attempt:?}, {life:?}");
            let overtaken = life.latest_from.get(&attempt.sender).is_some_and(|&latest| latest > id);
            assert!(!(attempt.is_lost_send() && overtaken), "message {id} was lost, but a later one ran: {attempt:?}");
        }

        let mut named = 0;
        for (actor, (life, exit)) in lives.iter().zip(exits).enumerate() {
            life.audit(exit);
            let reported = dead_letters.iter().filter(|error| error.to_string().contains(&actor_name(actor))).count();
            let count = |test: fn(&Attempt) -> bool| attempts.iter().filter(|a| a.actor == actor && test(a)).count();
            let lost = count(Attempt::is_lost_send);
            let in_doubt = if life.cut_short() { count(Attempt::is_lost_or_withdrawn_call) } else { 0 };
            assert!(
                (lost..=lost + in_doubt).contains(&reported),
                "{reported} dead letters for {lost} lost sends and {in_doubt} abandoned calls: {life:?}"
            );
            named += reported;
        }
        assert_eq!(named, dead_letters.len(), "every dead letter names its actor: {dead_letters:?}");
    }
}

impl Attempt {
    /// Neither handled nor refused, so it has to be a dead letter.
    fn is_lost_send(&self) -> bool {
        self.outcome == Some(Outcome::Accepted) && self.progress == Progress::Unhandled
    }

    /// A dead letter only if it had room and its future was dropped before the actor ended. Those are races that a
    /// caller cannot see; the stepwise model pins them down.
    fn is_lost_or_withdrawn_call(&self) -> bool {
        self.outcome == Some(Outcome::Abandoned) && self.progress != Progress::Finished
    }
}
