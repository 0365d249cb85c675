//! What keeps an actor going, and how it ends.

use std::any::Any;

use crate::prelude::*;

#[test]
fn a_handle_is_one_word_and_crosses_threads_whatever_the_state() {
    fn size<T: Clone + Send + Sync>() -> usize {
        size_of::<T>()
    }
    assert_eq!([size::<Actor<Rc<[u8; 100]>>>(), size::<Error>()], [size_of::<usize>(); 2]);
}

on_every_executor!(stop_refuses_new_messages_and_handles_the_accepted_ones);
fn stop_refuses_new_messages_and_handles_the_accepted_ones(stage: &Stage) {
    let drops = DropCounter::new();
    let actor = stage.actor(drops.token());
    let release = occupy(&actor);
    let accepted = [1, 2, 3].map(|number| actor.call(move |_| number));
    actor.stop();
    assert_eq!(kind_of(actor.send(|_| ())), ErrorKind::Stopped);
    release.open();
    assert!(matches!(block_on(actor.stopped()), Exit::Stopped));
    assert_eq!(drops.dropped(), 1, "the state is dropped before the end is announced");
    assert_eq!(accepted.map(wait), [1, 2, 3]);
}

on_every_executor!(kill_ends_the_actor_after_the_current_message);
fn kill_ends_the_actor_after_the_current_message(stage: &Stage) {
    let actor = stage.actor(());
    let release = occupy(&actor);
    let current = actor.call(with!([actor], move |_| actor.kill()));
    let unhandled = actor.call(|_| ());
    release.open();
    wait(current);
    assert_eq!(failure(unhandled).kind(), ErrorKind::Stopped);
    assert!(matches!(block_on(actor.stopped()), Exit::Killed));
}

on_every_executor!(kill_cuts_a_stop_short);
fn kill_cuts_a_stop_short(stage: &Stage) {
    let actor = stage.actor(());
    let release = occupy(&actor);
    let unhandled = actor.call(|_| ());
    actor.stop();
    actor.kill();
    actor.stop();
    release.open();
    assert_eq!(failure(unhandled).kind(), ErrorKind::Stopped);
    assert!(matches!(block_on(actor.stopped()), Exit::Killed));
}

on_every_executor!(everything_that_comes_after_the_end_fails_with_stopped);
fn everything_that_comes_after_the_end_fails_with_stopped(stage: &Stage) {
    let actor = stage.builder().name("departed").start(());
    actor.stop();
    block_on(actor.stopped());
    actor.kill();
    let errors = [
        actor.send(|_| ()).unwrap_err(),
        actor.send_lazy(|_| ()).unwrap_err(),
        actor.send_tail(|_| ()).unwrap_err(),
        actor.call_blocking(|_| ()).unwrap_err(),
        actor.try_reserve().map(drop).unwrap_err(),
        failure(actor.reserve()),
        failure(actor.call(|_| ())),
        failure(actor.call_async(async |_| ())),
        stage.run_task(with!([actor], async move { actor.call_inline(|_| ()).await.unwrap_err() })),
    ];
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Stopped);
        assert_mentions(error, &["departed"]);
    }
    assert!(matches!(failure(actor.spawn(async |_| ())).kind(), ErrorKind::Stopped | ErrorKind::Cancelled));
    assert!(matches!(block_on(actor.stopped()), Exit::Stopped), "the first end stands");
}

on_every_executor!(an_actor_without_handles_empties_its_mailbox_and_ends);
fn an_actor_without_handles_empties_its_mailbox_and_ends(stage: &Stage) {
    let (actor, log) = (stage.actor(()), Log::new());
    let (release, watchers) = (occupy(&actor), [actor.stopped(), actor.stopped()]);
    (0..3).for_each(|number| actor.send(log.note(number)).unwrap());
    drop(actor);
    release.open();
    assert!(matches!(watchers.map(block_on), [Exit::Stopped, Exit::Stopped]));
    assert_eq!(log.events(), [0, 1, 2]);
}

on_every_executor!(addresses_permits_and_upgrades_keep_an_actor_going);
fn addresses_permits_and_upgrades_keep_an_actor_going(stage: &Stage) {
    type Keep = fn(&Actor<u32>) -> Box<dyn Any>;
    let keepers: [Keep; 3] = [
        |actor| Box::new(actor.to_ref(|_, ()| ())),
        |actor| Box::new(actor.try_reserve().unwrap()),
        |actor| Box::new(actor.downgrade().upgrade().unwrap()),
    ];
    for keep in keepers {
        let actor = stage.actor(7);
        let (keeper, weak, stopped) = (keep(&actor), actor.downgrade(), actor.stopped());
        drop(actor);
        assert_eq!(state_of(&weak.clone().upgrade().unwrap()), 7);
        drop(keeper);
        block_on(stopped);
        assert!(weak.upgrade().is_none());
    }
}

on_every_executor!(an_isolated_task_keeps_its_actor_going);
fn an_isolated_task_keeps_its_actor_going(stage: &Stage) {
    let (actor, resume) = (stage.actor(7), Gate::new());
    // It counts even though it gives up its `Isolated`.
    let (task, weak, stopped) =
        (actor.spawn(with!([resume], move |_| resume.opened())), actor.downgrade(), actor.stopped());
    drop(actor);
    resume.wait_for_a_waiter();
    assert_eq!(state_of(&weak.upgrade().unwrap()), 7);
    resume.open();
    block_on(stopped);
    wait(task);
}

on_every_executor!(timers_do_not_keep_an_actor_going);
fn timers_do_not_keep_an_actor_going(stage: &Stage) {
    let (actor, ticks) = (stage.actor(()), Log::new());
    let timers =
        [actor.send_after(HOUR, |_| ()), actor.send_every(MILLISECOND, with!([ticks], move |_| ticks.push(())))];
    ticks.wait_for(2);
    let stopped = actor.stopped();
    drop(actor);
    assert!(matches!(block_on(stopped), Exit::Stopped));
    assert_eq!(timers.map(|timer| failure(timer).kind()), [ErrorKind::Cancelled; 2]);
}

on_every_executor!(a_handler_can_revive_an_actor_that_has_lost_its_last_handle);
fn a_handler_can_revive_an_actor_that_has_lost_its_last_handle(stage: &Stage) {
    let actor = stage.actor(7_u32);
    let release = occupy(&actor);
    let revived = actor.call(|_| Actor::<u32>::current().unwrap());
    drop(actor);
    release.open();
    assert_eq!(state_of(&wait(revived)), 7);
}

on_every_executor!(stop_and_the_last_drop_let_an_accepted_exclusive_method_finish);
fn stop_and_the_last_drop_let_an_accepted_exclusive_method_finish(stage: &Stage) {
    for end in [|actor: Actor<u32>| actor.stop(), drop] {
        let (actor, resume) = (stage.actor(7), Gate::new());
        let methods = [(); 2].map(|()| {
            actor.call_async(with!([resume], async move |n: &mut u32| {
                resume.opened().await;
                *n
            }))
        });
        resume.wait_for_a_waiter();
        let stopped = actor.stopped();
        end(actor);
        resume.open();
        assert_eq!(methods.map(wait), [7, 7]);
        assert!(matches!(block_on(stopped), Exit::Stopped));
    }
}

on_every_executor!(kill_cancels_a_suspended_exclusive_method_before_it_drops_the_state);
fn kill_cancels_a_suspended_exclusive_method_before_it_drops_the_state(stage: &Stage) {
    let drops = Log::new();
    let noisy = |name| OnDrop::new(with!([drops], move || drops.push(name)));
    let (actor, (body, started)) = (stage.actor(noisy("state")), never_finishing(noisy("method")));
    let method = actor.call_async(async |_| body.await);
    started.wait();
    actor.kill();
    assert!(matches!(failure(method).kind(), ErrorKind::Stopped | ErrorKind::Cancelled));
    assert!(matches!(block_on(actor.stopped()), Exit::Killed));
    assert_eq!(drops.events(), ["method", "state"]);
}

on_every_executor!(any_end_cancels_isolated_tasks_and_timers);
fn any_end_cancels_isolated_tasks_and_timers(stage: &Stage) {
    let endings: [fn(&Actor<()>); 3] = [Actor::stop, Actor::kill, |actor| actor.send(|_| panic!("the end")).unwrap()];
    for end in endings {
        let (actor, drops) = (stage.actor(()), DropCounter::new());
        let ((future, started), token) = (never_finishing(drops.token()), drops.token());
        let handles =
            [actor.spawn(|_| future), actor.send_after(HOUR, |_| drop(token)), actor.send_every(HOUR, |_| ())];
        started.wait();
        end(&actor);
        assert_eq!(handles.map(|handle| failure(handle).kind()), [ErrorKind::Cancelled; 3]);
        drops.wait_for_all();
    }
}

/// Builds a chain of actors that each own the next one's last handle, and drops its head on a small stack.
fn drop_a_chain(length: usize, stage: &Stage, before_the_drop: fn(&ActorSystem)) {
    struct Link(#[expect(dead_code, reason = "only dropped")] Option<Actor<Link>>);
    let tail = stage.actor(Link(None));
    let tail_stopped = tail.stopped();
    let head = (1..length).fold(tail, |next, _| stage.builder().start(Link(Some(next))));
    before_the_drop(&stage.system);
    thread::Builder::new().stack_size(256 * 1024).spawn(|| drop(head)).unwrap().join().unwrap();
    block_on(tail_stopped);
}

#[test]
fn dropping_a_chain_of_a_million_actors_keeps_the_stack_flat() {
    in_child_process(|| with_pool(2, |stage| drop_a_chain(1_000_000, stage, |_| ())));
}

#[test]
fn dropping_a_chain_of_a_million_actors_after_shutdown_keeps_the_stack_flat() {
    in_child_process(|| with_pool(2, |stage| drop_a_chain(1_000_000, stage, |system| system.shutdown(HOUR).unwrap())));
}

#[test]
fn dropping_a_long_chain_keeps_the_stack_flat_on_every_executor() {
    in_child_process(|| {
        for kind in Kind::ALL {
            Stage::run(kind, |stage| drop_a_chain(20_000, stage, |_| ()));
            Stage::run(kind, |stage| drop_a_chain(20_000, stage, |system| system.shutdown(HOUR).unwrap()));
        }
    });
}

#[test]
fn an_executor_outlives_a_watcher_that_frees_its_last_actor() {
    with_pool(1, |_| {
        let queue = SerialQueue::new();
        let (executor, alive) = (Arc::downgrade(&queue), Log::new());
        let actor = Actor::on(queue, ());
        let release = occupy(&actor);
        let mut stopped = pin!(actor.stopped());
        actor.stop();
        let last_handle = Mutex::new(Some(actor));
        let free_the_actor = with!([alive], move || {
            last_handle.lock().take();
            alive.push(executor.strong_count() > 0);
        });
        suspend(&mut stopped, free_the_actor);
        release.open();
        assert_eq!(alive.wait_for(1), [true]);
    });
}
