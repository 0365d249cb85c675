//! Asking where the running code is, and reaching an actor's state directly.

use crate::prelude::*;

on_every_executor!(an_actors_own_code_is_isolated_to_it_in_every_form);
fn an_actors_own_code_is_isolated_to_it_in_every_form(stage: &Stage) {
    fn who_am_i() -> ActorId {
        let myself = Actor::<u32>::current().unwrap();
        assert!(myself.is_isolated() && Actor::<String>::current().is_none());
        assert_eq!(isolation(), Some(myself.id()));
        myself.id()
    }
    async fn who_am_i_after_an_await() -> ActorId {
        yield_now().await;
        who_am_i()
    }
    let actor = stage.actor(0_u32);
    assert_eq!(wait(actor.call(|_| who_am_i())), actor.id());
    assert_eq!(wait(actor.call_async(async |_| who_am_i_after_an_await().await)), actor.id());
    assert_eq!(wait(actor.spawn(|_| who_am_i_after_an_await())), actor.id());
    assert_ne!(stage.actor(0_u32).id(), actor.id());
}

on_every_executor!(other_threads_and_tasks_are_not_isolated);
fn other_threads_and_tasks_are_not_isolated(stage: &Stage) {
    let actor = stage.actor(());
    let check = with!([actor], move || {
        assert!(!actor.is_isolated() && isolation().is_none() && Actor::<()>::current().is_none());
        assert_eq!(kind_of(actor.assume_isolated(|_| ())), ErrorKind::NotIsolated);
    });
    check();
    wait(wait(actor.call(|_| spawn(async move { check() }))));
}

on_serial_executors!(actors_that_share_an_executor_pass_each_others_checks);
fn actors_that_share_an_executor_pass_each_others_checks(stage: &Stage) {
    let (from, to) = (stage.actor(10), stage.actor(0));
    let transfer = with!([to], move |balance: &mut u32| {
        assert!(to.is_isolated());
        let visited = to.assume_isolated(|other| {
            *other += std::mem::take(balance);
            isolation()
        });
        assert_eq!(visited.unwrap(), Some(to.id()));
        isolation()
    });
    assert_eq!(wait(from.call(transfer)), Some(from.id()));
    assert_eq!((state_of(&from), state_of(&to)), (0, 10));
}

#[test]
fn each_default_actor_is_its_own_executor() {
    with_pool(1, |_| {
        let other = Actor::new(());
        assert!(other.executor().is_none());
        let checks = in_a_handler(move || (other.is_isolated(), kind_of(other.assume_isolated(|_| ()))));
        assert_eq!(checks, (false, ErrorKind::NotIsolated));
    });
}

#[test]
fn checks_compare_executors_and_not_threads() {
    with_pool(1, |_| {
        let thread = thread_executor("shared");
        let [a, b] = [(); 2].map(|()| Actor::on(SerialQueue::on(thread.clone()), ()));
        assert!(!wait(a.call(move |_| b.is_isolated())));
    });
}

#[test]
fn outside_its_jobs_the_executor_decides() {
    struct Vouching(Gate);
    impl SerialExecutor for Vouching {
        fn enqueue(&self, job: Job) {
            job.run_synchronously();
        }
        fn is_isolating_current_context(&self) -> bool {
            self.0.is_open()
        }
    }
    with_pool(1, |_| {
        let vouch = Gate::new();
        let actor = Actor::on(Arc::new(Vouching(vouch.clone())), 7);
        assert!(!actor.is_isolated());
        vouch.open();
        assert!(actor.is_isolated());
        assert_eq!(actor.assume_isolated(|n| *n).unwrap(), 7);
    });
}

#[test]
fn a_host_callback_on_a_run_loops_thread_is_isolated() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let window = Actor::adopt(run_loop.clone(), Rc::new(7)).unwrap();
        assert!(window.is_isolated() && run_loop.is_isolating_current_context());
        assert_eq!(window.assume_isolated(|n| **n).unwrap(), 7);
        assert!(!on_another_thread(|| window.is_isolated() || run_loop.is_isolating_current_context()));
    });
}

#[test]
fn a_thread_executor_vouches_for_other_code_on_its_thread() {
    with_pool(1, |_| {
        let thread = thread_executor("own");
        let (actor, guest) = (Actor::on(thread.clone(), 7), Scripted::forwarding(thread.clone(), |work| work.run()));
        assert!(!thread.is_isolating_current_context());
        assert_eq!(wait(spawn_on(guest, async move { actor.assume_isolated(|n| *n) })).unwrap(), 7);
    });
}

on_every_executor!(borrowed_state_cannot_be_assumed);
fn borrowed_state_cannot_be_assumed(stage: &Stage) {
    let actor = stage.actor(());
    let assume = with!([actor], move || kind_of(actor.assume_isolated(|_| ())));
    assert_eq!(wait(actor.call(with!([assume], move |_| assume()))), ErrorKind::NotIsolated);
    assert_eq!(wait(actor.spawn(async move |state| state.with(|_| assume()))), ErrorKind::NotIsolated);
}

on_every_executor!(an_isolated_task_can_assume_its_own_actor);
fn an_isolated_task_can_assume_its_own_actor(stage: &Stage) {
    assert_eq!(wait(stage.actor(7).spawn(async |state| state.actor().assume_isolated(|n| *n))).unwrap(), 7);
}

on_serial_executors!(state_kept_by_a_suspended_method_cannot_be_assumed);
fn state_kept_by_a_suspended_method_cannot_be_assumed(stage: &Stage) {
    let (actor, resume) = (stage.actor(()), Gate::new());
    let _method = actor.call_async(with!([resume], async move |_: &mut ()| resume.opened().await));
    resume.wait_for_a_waiter();
    assert_eq!(kind_of(stage.run_task(async move { actor.assume_isolated(|_| ()) })), ErrorKind::NotIsolated);
}

#[test]
fn assumed_state_is_guarded_like_a_turn() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let actor = Actor::on(run_loop.clone(), Vec::new());
        let assumed = actor.assume_isolated(|steps| {
            assert_eq!(kind_of(actor.assume_isolated(|_| ())), ErrorKind::NotIsolated);
            actor.send(|steps| steps.push("message")).unwrap();
            run_loop.run_pending(HOUR);
            steps.push("assumed");
        });
        assumed.unwrap();
        assert_eq!(run_loop.run_until(actor.call(std::mem::take)).unwrap(), ["assumed", "message"]);
    });
}

#[test]
fn state_cannot_be_assumed_before_it_is_made_or_after_the_end() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let actor = Actor::local(run_loop.clone(), || 7);
        assert_eq!(kind_of(actor.assume_isolated(|_| ())), ErrorKind::NotIsolated);
        run_loop.run_pending(HOUR);
        assert_eq!(actor.assume_isolated(|n| *n).unwrap(), 7);
        actor.stop();
        run_loop.run_until(actor.stopped());
        assert_eq!(kind_of(actor.assume_isolated(|_| ())), ErrorKind::Stopped);
    });
}
