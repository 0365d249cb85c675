//! Cycles of exclusive methods are reported, and nothing else is mistaken for one.

use crate::prelude::*;

const NAMES: [&str; 5] = ["alpha", "beta", "gamma", "delta", "epsilon"];

/// Each actor's method awaits the next one's.
fn call_along(mut path: std::vec::IntoIter<Actor<()>>) -> Reply<Result<(), Error>> {
    path.next().unwrap().call_async(async move |_| if path.len() == 0 { Ok(()) } else { call_along(path).await? })
}

on_every_executor!(the_call_that_closes_a_cycle_fails_with_deadlock_naming_the_actors);
fn the_call_that_closes_a_cycle_fails_with_deadlock_naming_the_actors(stage: &Stage) {
    for length in [1, 2, 5] {
        let actors: Vec<_> = NAMES[..length].iter().map(|name| stage.builder().name(*name).start(())).collect();
        let cycle = [&actors[..], &actors[..1]].concat();
        let error = wait(call_along(cycle.into_iter())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Deadlock);
        assert_mentions(error, &NAMES[..length]);
        wait(call_along(actors.into_iter())).expect("the actors carry on");
    }
}

on_every_executor!(an_exclusive_method_that_awaits_a_plain_call_to_its_own_actor_fails_with_deadlock);
fn an_exclusive_method_that_awaits_a_plain_call_to_its_own_actor_fails_with_deadlock(stage: &Stage) {
    let method = stage.actor(()).call_async(async |_| {
        let myself = Actor::<()>::current().unwrap();
        [kind_of(myself.call(|_| ()).await), kind_of(myself.call_inline(|_| ()).await)]
    });
    assert_eq!(wait(method), [ErrorKind::Deadlock; 2]);
}

on_every_executor!(two_methods_that_call_each_other_at_the_same_moment_do_not_hang);
fn two_methods_that_call_each_other_at_the_same_moment_do_not_hang(stage: &Stage) {
    let (a, b) = (stage.actor(()), stage.actor(()));
    for _ in 0..100 {
        let start = [Gate::new(), Gate::new()];
        let methods = [(0, &a, b.clone()), (1, &b, a.clone())].map(|(me, actor, other)| {
            actor.call_async(with!([start], async move |_: &mut ()| {
                start[me].open();
                start[1 - me].opened().await;
                other.call_async(async |_| ()).await
            }))
        });
        let errors: Vec<_> = methods.into_iter().filter_map(|method| wait(method).err()).collect();
        assert!(!errors.is_empty() && errors.iter().all(|error| error.kind() == ErrorKind::Deadlock), "{errors:?}");
    }
}

on_every_executor!(a_diamond_is_no_deadlock);
fn a_diamond_is_no_deadlock(stage: &Stage) {
    let [top, left, right, bottom] = [(); 4].map(|()| stage.actor(()));
    let method = top.call_async(async move |_| {
        let [left, right] = [left, right].map(|side| call_along(vec![side, bottom.clone()].into_iter()));
        futures_lite::future::zip(left, right).await
    });
    assert!(matches!(wait(method), (Ok(Ok(())), Ok(Ok(())))));
}

/// A's method calls B's and does `with_the_reply`. Then, while A's method is still going, B's awaits a call to A.
fn calling_back_is_no_deadlock<F>(stage: &Stage, with_the_reply: impl FnOnce(Reply<()>) -> F + Send + 'static)
where
    F: Future<Output: Send> + Send + 'static,
{
    let (a, b, outcome) = (stage.actor(()), stage.actor(()), Log::new());
    let (a_is_past_the_reply, b_is_waiting) = (Gate::new(), Gate::new());
    let call_back = with!([a, a_is_past_the_reply, b_is_waiting, outcome], async move |_: &mut ()| {
        a_is_past_the_reply.opened().await;
        outcome.push(futures_lite::future::zip(a.call_async(async |_| ()), async { b_is_waiting.open() }).await.0);
    });
    wait(a.call_async(async move |_| {
        let _kept = with_the_reply(b.call_async(call_back)).await;
        a_is_past_the_reply.open();
        b_is_waiting.opened().await;
    }));
    outcome.wait_for(1).remove(0).unwrap();
}

on_every_executor!(a_call_that_has_timed_out_raises_no_false_alarm);
fn a_call_that_has_timed_out_raises_no_false_alarm(stage: &Stage) {
    calling_back_is_no_deadlock(stage, async |reply| timeout(MILLISECOND, reply).await.unwrap_err());
}

on_every_executor!(a_reply_that_is_never_polled_raises_no_false_alarm);
fn a_reply_that_is_never_polled_raises_no_false_alarm(stage: &Stage) {
    calling_back_is_no_deadlock(stage, std::future::ready);
}

#[test]
fn a_reply_that_is_written_but_not_yet_read_raises_no_false_alarm() {
    with_pool(1, |_| {
        let (runs_a, runs_b) = (ManualExecutor::new(), ManualExecutor::new());
        let (a, b) = (Actor::on(runs_a.clone(), ()), Actor::on(runs_b.clone(), ()));
        let forth = call_along(vec![a.clone(), b.clone()].into_iter());
        runs_a.run_all();
        let back = call_along(vec![b, a].into_iter());
        // B answers A and goes on to await A, all before A is polled again.
        runs_b.run_all();
        runs_a.run_all();
        runs_b.run_all();
        assert!(matches!((wait(forth), wait(back)), (Ok(()), Ok(()))));
    });
}

on_every_executor!(isolated_tasks_may_call_each_others_actors);
fn isolated_tasks_may_call_each_others_actors(stage: &Stage) {
    let (a, b) = (stage.actor(()), stage.actor(()));
    let task = a.spawn(async move |a| call_along(vec![b, a.actor().clone()].into_iter()).await);
    assert!(matches!(wait(task), Ok(Ok(()))));
}
