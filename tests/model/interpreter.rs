//! Runs a program on real threads and writes all that happens into the ledger.

use std::pin::Pin;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use futures_lite::future::poll_once;
use onstage::{Actor, Error, block_on, yield_now};

use crate::fail_on_purpose;
use crate::ledger::{MessageId, Outcome, Sender};
use crate::program::{Action, CallKind, Effect, Ending, Fate, Origin, PermitUse, Program, SendKind, Site, Step};
use crate::support::eventually;
use crate::world::{self, Observer, State, World};

pub fn run(program: &Program) {
    world::stage(program).enter(|stage| {
        let world = World::new(stage, program);
        let observer = &world.observer;
        let actors: Vec<_> = program.actors.iter().enumerate().map(|(index, plan)| world.start(index, plan)).collect();
        let watchers: Vec<_> = actors.iter().map(Actor::stopped).collect();
        let sites = program.actors.iter().map(|plan| plan.home.site()).collect();
        let cast = Arc::new(Cast { actors, sites, observer: observer.clone() });

        thread::scope(|scope| {
            let mut tasks = Vec::new();
            for (index, plan) in program.senders.iter().enumerate() {
                let script = perform(cast.clone(), index, plan.origin, plan.steps.clone());
                match plan.origin {
                    Origin::Thread => drop(scope.spawn(|| stage.system.block_on(script))),
                    Origin::Task => tasks.push(onstage::spawn(script)),
                    Origin::TaskPreferring(site) => tasks.push(onstage::spawn_on(world.task_executor(site), script)),
                }
            }
            tasks.into_iter().for_each(|task| block_on(task).unwrap());
        });

        // The actors that are still alive end as their last handles go.
        drop(cast);
        let exits: Vec<_> = watchers.into_iter().map(block_on).collect();
        eventually(|| observer.ledger.every_message_is_dropped());
        stage.system.shutdown(Duration::from_secs(30)).unwrap();

        let dead_letters = stage.dead_letters.events();
        assert_eq!(stage.system.stats().dead_letters, dead_letters.len() as u64, "counted and reported dead letters");
        observer.assert_serial_executors_were_serial();
        observer.ledger.audit(&exits, &dead_letters);
    });
}

/// The only strong handles. Senders and messages share them; no state holds one.
struct Cast {
    actors: Vec<Actor<State>>,
    sites: Vec<Option<Site>>,
    observer: Arc<Observer>,
}

impl Cast {
    fn end(&self, actor: usize, ending: Ending) {
        match ending {
            Ending::Stop => self.actors[actor].stop(),
            Ending::Kill => self.actors[actor].kill(),
        }
        self.observer.ledger.ended(actor, ending);
    }
}

/// Counts its own drop in the ledger.
struct Message {
    id: MessageId,
    actor: usize,
    effect: Effect,
    preference: Site,
    cast: Arc<Cast>,
}

impl Message {
    fn new(cast: &Arc<Cast>, sender: Sender, preference: Site, actor: usize, effect: Effect) -> Self {
        let id = cast.observer.ledger.attempt(sender, actor, effect);
        Self { id, actor, effect, preference, cast: cast.clone() }
    }

    fn send(self, kind: SendKind) {
        let (id, cast) = (self.id, self.cast.clone());
        let sent = kind.send(&cast.actors[self.actor], |state| _ = self.handle(state));
        cast.observer.ledger.conclude(id, Outcome::of_send(sent));
    }

    fn handle(self, state: &mut State) -> MessageId {
        self.begin(state);
        // A plain handler has no preference to pass on.
        self.finish(state, Site::Global)
    }

    async fn handle_slowly(self, state: &mut State, yields: u8) -> MessageId {
        self.begin(state);
        for _ in 0..yields {
            yield_now().await;
            self.check_surroundings();
        }
        self.finish(state, self.preference)
    }

    fn begin(&self, state: &State) {
        let ledger = &self.cast.observer.ledger;
        ledger.begin(self.id);
        ledger.require(!state.broken, || format!("message {} saw the state that a panic left", self.id));
        self.check_surroundings();
    }

    fn check_surroundings(&self) {
        let Cast { actors, sites, observer } = &*self.cast;
        observer.expect_site(sites[self.actor].unwrap_or(self.preference), &format!("message {}", self.id));
        let isolated = onstage::isolation() == Some(actors[self.actor].id());
        observer.ledger.require(isolated, || format!("message {} was not isolated to its actor", self.id));
    }

    fn finish(&self, state: &mut State, preference: Site) -> MessageId {
        match self.effect {
            Effect::Nothing => {}
            Effect::Forward { to, kind } => {
                Message::new(&self.cast, Sender::Actor(self.actor), preference, to, Effect::Nothing).send(kind);
            }
            Effect::End(ending) => self.cast.end(self.actor, ending),
            Effect::Panic => state.broken = true,
        }
        self.cast.observer.ledger.finish(self.id);
        if state.broken { fail_on_purpose() } else { self.id }
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        self.cast.observer.ledger.message_dropped(self.id);
    }
}

type Answer<'a> = Pin<Box<dyn Future<Output = Result<MessageId, Error>> + Send + 'a>>;

async fn perform(cast: Arc<Cast>, index: usize, origin: Origin, steps: Vec<Step>) {
    let preference = if let Origin::TaskPreferring(site) = origin { site } else { Site::Global };
    let mut script = Script { cast: &cast, index, origin, preference, outstanding: Vec::new() };
    for step in steps {
        script.take(step).await;
        if origin != Origin::Thread {
            cast.observer.expect_site(preference, "a task");
        }
    }
    for (id, answer) in script.outstanding {
        cast.observer.ledger.conclude(id, Outcome::of_call(answer.await));
    }
}

struct Script<'a> {
    cast: &'a Arc<Cast>,
    index: usize,
    origin: Origin,
    preference: Site,
    outstanding: Vec<(MessageId, Answer<'a>)>,
}

impl<'a> Script<'a> {
    async fn take(&mut self, step: Step) {
        let actor = &self.cast.actors[step.actor];
        match step.action {
            Action::Send(kind) => self.message(step).send(kind),
            Action::Call(kind, fate) => {
                let message = self.message(step);
                self.follow(message.id, self.call(message, kind), fate).await;
            }
            Action::Reserve { waits, then } => self.reserve(step, waits, then).await,
            Action::AbandonReserve => {
                let mut reservation = Box::pin(actor.reserve());
                if poll_once(&mut reservation).await.is_none() {
                    // It may be given room meanwhile, which it then has to pass on.
                    yield_now().await;
                }
            }
            Action::Yield => yield_now().await,
            Action::End(ending) => self.cast.end(step.actor, ending),
        }
    }

    fn message(&self, step: Step) -> Message {
        Message::new(self.cast, Sender::Script(self.index), self.preference, step.actor, step.effect)
    }

    fn call(&self, message: Message, kind: CallKind) -> Answer<'a> {
        let actor = &self.cast.actors[message.actor];
        match kind {
            CallKind::Blocking if self.origin == Origin::Thread => {
                Box::pin(std::future::ready(actor.call_blocking(|state| message.handle(state))))
            }
            CallKind::Plain | CallKind::Blocking => Box::pin(actor.call(|state| message.handle(state))),
            CallKind::Inline => Box::pin(actor.call_inline(|state| message.handle(state))),
            CallKind::Async { yields } => {
                Box::pin(actor.call_async(async move |state: &mut State| message.handle_slowly(state, yields).await))
            }
        }
    }

    async fn reserve(&mut self, step: Step, waits: bool, then: PermitUse) {
        let (actor, ledger) = (&self.cast.actors[step.actor], &self.cast.observer.ledger);
        let message = self.message(step);
        let id = message.id;
        let permit = if waits { actor.reserve().await } else { actor.try_reserve() };
        let outcome = match (permit, then) {
            (Err(error), _) if waits => Outcome::Failed(error.kind()),
            (Err(error), _) => Outcome::of_send(Err(error)),
            (Ok(_), PermitUse::Drop) => Outcome::Withheld,
            (Ok(permit), PermitUse::Send) => match permit.send(|state| _ = message.handle(state)) {
                Ok(()) => Outcome::Accepted,
                Err(error) => Outcome::Failed(error.kind()),
            },
            (Ok(permit), PermitUse::Call(fate)) => {
                return self.follow(id, Box::pin(permit.call(|state| message.handle(state))), fate).await;
            }
        };
        ledger.conclude(id, outcome);
    }

    async fn follow(&mut self, id: MessageId, mut answer: Answer<'a>, fate: Fate) {
        // `call_inline` sends when it is first polled.
        let outcome = match (poll_once(&mut answer).await, fate) {
            (Some(result), _) => Outcome::of_call(result),
            (None, Fate::AwaitedNow) => Outcome::of_call(answer.await),
            (None, Fate::AwaitedLast) => return self.outstanding.push((id, answer)),
            (None, Fate::Dropped) => Outcome::Abandoned,
        };
        self.cast.observer.ledger.conclude(id, outcome);
    }
}
