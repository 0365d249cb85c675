//! One actor, three senders, and an executor that goes wrong before, or in the middle of, their traffic.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use onstage::{Actor, ActorBuilder, ErrorKind, Exit, Restart, SerialQueue, block_on, spawn_on, yield_now};

use crate::executors::{Fault, Faulty};
use crate::support::{Kind, Stage, watchdog};
use crate::traffic::{Homebound, Mobile, Mobility, Record, Sender, State, Traffic, burst};
use crate::verdict::{ACTOR_NAME, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    SendState,
    Supervised,
    Bounded,
    OnSerialQueue,
    Preferred,
    Global,
    Local,
    SupervisedLocal,
    Adopted,
}

/// When the executor starts to misbehave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Onset {
    BeforeTheActorExists,
    OnceTheStateIsMade,
    InsideAJob,
}

pub fn check(fault: Fault, subject: Subject) {
    for onset in [Onset::BeforeTheActorExists, Onset::OnceTheStateIsMade, Onset::InsideAJob] {
        for traffic in [Traffic::Messages, Traffic::AsyncCalls, Traffic::IsolatedTasks] {
            println!("{onset:?}, {traffic:?}");
            let executor = Faulty::dormant(fault);
            let trial = Trial { fault, subject, onset, traffic, executor, record: Arc::default() };
            watchdog(move || trial.stage().enter(|stage| trial.run(stage)));
        }
    }
}

struct Trial {
    fault: Fault,
    subject: Subject,
    onset: Onset,
    traffic: Traffic,
    executor: Arc<Faulty>,
    record: Arc<Record>,
}

impl Trial {
    fn stage(&self) -> Stage {
        Stage::configured(Kind::Pool(2), |system| match self.subject {
            Subject::Global => system.global_executor(self.executor.clone()),
            _ => system,
        })
    }

    fn run(&self, stage: &Stage) {
        // Adopting takes one job that runs.
        if self.onset == Onset::BeforeTheActorExists && self.subject != Subject::Adopted {
            self.executor.arm();
        }
        let (executor, record) = (self.executor.clone(), self.record.clone());
        let policy = Restart::at_most(3, Duration::from_secs(60));
        let mobile = || State::<Mobile>::new(&self.record);
        match self.subject {
            Subject::SendState => self.drive(stage, named().executor(executor).start(mobile())),
            Subject::Bounded => self.drive(stage, named().executor(executor).capacity(2).start(mobile())),
            Subject::OnSerialQueue => self.drive(stage, named().executor(SerialQueue::on(executor)).start(mobile())),
            Subject::Preferred | Subject::Global => self.drive(stage, named().start(mobile())),
            Subject::Supervised => {
                let make = move || Ok(State::<Mobile>::new(&record));
                self.drive(stage, named().executor(executor).supervise(policy, make));
            }
            Subject::Local => self.drive(stage, named().local(executor, move || State::<Homebound>::new(&record))),
            Subject::SupervisedLocal => {
                let make = move || Ok(State::<Homebound>::new(&record));
                self.drive(stage, named().supervise_local(executor, policy, make));
            }
            Subject::Adopted => {
                let host = Actor::on(executor.clone(), ());
                let adopted = host.call_blocking(move |_| Actor::adopt(executor, State::<Homebound>::new(&record)));
                self.drive(stage, adopted.unwrap().unwrap());
            }
        }
    }

    fn drive<M: Mobility>(&self, stage: &Stage, actor: Actor<State<M>>) {
        let record = &self.record;
        if self.onset != Onset::BeforeTheActorExists {
            block_on(actor.call(|_| ())).unwrap();
            // The job that answered could go on to serve all the traffic. This one runs only once it has ended.
            Actor::on(self.executor.clone(), ()).call_blocking(|_| ()).unwrap();
        }
        if self.onset != Onset::InsideAJob {
            self.executor.arm();
        }
        thread::scope(|scope| {
            for sender in [Sender::FirstThread, Sender::SecondThread] {
                let actor = &actor;
                scope.spawn(move || stage.system.enter(|| burst(actor, self.traffic, sender, record)));
            }
            self.burst_from_inside(&actor);
        });
        record.await_answers();
        if self.subject == Subject::Preferred {
            block_on(actor.call(|_| ())).expect("a default actor outlives an executor that a sender preferred");
        }

        actor.stop();
        let exit = block_on(actor.stopped());
        // The insider may have been still sending when its own call failed.
        record.await_answers();
        record.captures.wait_for_all();
        stage.system.shutdown(Duration::from_secs(30)).unwrap();
        record.audit(stage.system.stats().dead_letters);
        self.judge::<M>(exit);
    }

    /// On these jobs the fault is sure to bite: they are enqueued while another runs, and after the executor is armed.
    fn burst_from_inside<M: Mobility>(&self, actor: &Actor<State<M>>) {
        let (executor, record, traffic) = (self.executor.clone(), self.record.clone(), self.traffic);
        let target = actor.clone();
        let arm_and_send = move || {
            executor.arm();
            burst(&target, traffic, Sender::Insider, &record);
        };
        let result = match self.subject {
            Subject::Preferred => block_on(spawn_on(self.executor.clone(), async move {
                arm_and_send();
                yield_now().await;
            })),
            _ => block_on(actor.call(move |_| arm_and_send())),
        };
        result.unwrap_or_else(|error| self.record.errors.push((Sender::Insider, error)));
    }

    fn judge<M: Mobility>(&self, exit: Exit) {
        let verdict = match self.subject {
            _ if M::THREAD_BOUND => Verdict::for_thread_bound_values(self.fault),
            // One job that is already running can serve all of these messages.
            Subject::OnSerialQueue | Subject::Global if self.onset == Onset::InsideAJob => {
                Verdict::for_send_values(self.fault).at_worst()
            }
            _ => Verdict::for_send_values(self.fault),
        };
        let mut errors = Vec::new();
        for (sender, error) in self.record.errors.take() {
            let spared = self.subject == Subject::Preferred && sender != Sender::Insider;
            assert!(!spared, "a sender that prefers nothing was hit: {error}");
            match (error.kind(), &exit) {
                (ErrorKind::Full, _) if self.subject == Subject::Bounded => {}
                // These follow from the actor's end, whose own cause is judged below.
                (ErrorKind::Cancelled | ErrorKind::Stopped, Exit::Failed(_))
                    if self.traffic == Traffic::IsolatedTasks => {}
                _ => errors.push(error),
            }
        }
        match exit {
            Exit::Failed(cause) => errors.push(cause),
            Exit::Stopped => {
                let survives = matches!(self.subject, Subject::Preferred | Subject::Global);
                assert!(survives || errors.is_empty(), "an actor that lost messages ended well: {errors:?}");
            }
            other => panic!("nothing explains {other:?}"),
        }
        verdict.assert_allows(&errors);
        if !M::THREAD_BOUND || errors.is_empty() {
            self.record.states.wait_for_all();
        }
    }
}

fn named<T: 'static>() -> ActorBuilder<T> {
    Actor::builder().name(ACTOR_NAME)
}
