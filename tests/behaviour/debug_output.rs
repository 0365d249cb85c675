//! Every public type can be printed, whatever it holds, and says something useful.

use std::fmt::Debug;

use crate::prelude::*;

struct Opaque;

#[track_caller]
fn assert_shows(value: impl Debug, words: &[&str]) {
    assert_mentions(format!("{value:?}"), words);
}

#[test]
fn everything_that_refers_to_an_actor_shows_its_name() {
    with_pool(1, |_| {
        let actor = Actor::builder().name("ledger").start(Opaque);
        assert_eq!((actor.name(), Actor::new(Opaque).name()), (Some("ledger"), None));
        assert_shows(&actor, &["Actor", "ledger"]);
        assert_shows(actor.to_ref(|_, _: Opaque| Opaque), &["ActorRef", "ledger"]);
        assert_shows(actor.try_reserve().unwrap(), &["Permit", "ledger"]);
        assert_shows(wait(actor.spawn(async |state| state)), &["Isolated", "ledger"]);
        assert_shows(actor.downgrade(), &["WeakActor"]);
        assert_shows(Actor::<Opaque>::builder().name("ledger"), &["ActorBuilder", "ledger"]);
    });
}

#[test]
fn an_actor_without_a_name_goes_by_its_type() {
    with_pool(1, |_| {
        let actor = Actor::new(Opaque);
        assert_shows(&actor, &["Opaque"]);
        actor.stop();
        let error = actor.send(|_| ()).unwrap_err();
        assert_mentions(&error, &["Opaque"]);
        assert_shows(error, &["Stopped", "Opaque"]);
    });
}

#[test]
fn tasks_and_replies_can_be_printed() {
    static LOCAL: TaskLocal<Opaque> = TaskLocal::new();
    with_pool(1, |_| {
        assert_shows(Actor::new(()).call(|_| Opaque), &["Reply"]);
        assert_shows(spawn(async { Opaque }), &["JoinHandle"]);
        assert_shows(TaskBuilder::new().name("fetch").priority(Priority::High), &["TaskBuilder", "fetch", "High"]);
        assert_shows(TaskGroup::<Opaque>::new(), &["TaskGroup"]);
        assert_shows(interval(7 * MILLISECOND), &["Interval", "7ms"]);
        assert_shows(&LOCAL, &["TaskLocal"]);
    });
}

#[test]
fn executors_jobs_and_systems_can_be_printed() {
    with_pool(1, |stage| {
        assert_shows(thread_executor("database"), &["ThreadExecutor", "database"]);
        assert_shows(RunLoop::new(), &["RunLoop"]);
        assert_shows(SerialQueue::new(), &["SerialQueue"]);
        assert_shows(BlockingPool::new(17).unwrap(), &["BlockingPool", "17"]);
        assert_shows(&stage.system, &["ActorSystem"]);
        assert_shows(ActorSystem::builder().workers(17), &["SystemBuilder", "17"]);

        let queue = ManualExecutor::new();
        let executor = Scripted::forwarding(queue.clone(), |work| {
            assert_shows(&work, &["Work"]);
            work.run();
        });
        let reply = Actor::on(executor, ()).call(|_| ());
        let job = queue.take_next().unwrap();
        assert_shows(&job, &["Job", "actor", "Normal"]);
        job.run_synchronously();
        wait(reply);
    });
}

#[test]
fn an_exit_reads_as_words_and_gives_the_cause() {
    with_pool(1, |_| {
        let actor = Actor::builder().name("window").adopt(RunLoop::new(), ()).unwrap();
        actor.kill();
        let failed = Exit::Failed(actor.send(|_| ()).unwrap_err());
        assert_eq!([Exit::Stopped, Exit::Killed].map(|exit| exit.to_string()), ["stopped", "killed"]);
        assert_mentions(failed, &["failed", "window"]);
    });
}
