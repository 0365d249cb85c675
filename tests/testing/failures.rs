//! Each way for a simulation to fail ends it, and says why.

use std::future::pending;
use std::process::Command;
use std::time::Duration;
use std::{env, panic};

use onstage::testing::{FailureKind, Simulation, explore};
use onstage::{Actor, Quota, RunLoop, TaskBuilder, block_on, sleep, spawn, spawn_blocking, yield_now};

use crate::support::{thread_name, watchdog};
use crate::{assert_mentions, failure_of, in_many_orders};

fn assert_fails(kind: FailureKind, parts: &[&str], test: impl AsyncFnMut() + Send + 'static) {
    let failure = failure_of(Simulation::new().step_limit(5000), test);
    assert_eq!(failure.kind(), kind, "{failure}");
    assert_mentions(failure, parts);
}

async fn lose_an_update() {
    let counter = Actor::new(0);
    let increment = || {
        counter.spawn(async |counter| {
            let seen = counter.with(|n| *n);
            yield_now().await;
            counter.with(|n| *n = seen + 1);
        })
    };
    let first = increment();
    for _ in 0..4 {
        yield_now().await;
    }
    increment().await.unwrap();
    first.await.unwrap();
    assert_eq!(counter.call(|n| *n).await.unwrap(), 2, "an update was lost");
}

#[test]
fn a_reentrancy_bug_is_found_and_its_seed_replays_it() {
    let failure = failure_of(Simulation::new(), lose_an_update);
    assert_mentions(&failure, &["an update was lost", &format!("seed {}", failure.seed())]);
    assert_eq!(Simulation::new().run(failure.seed(), lose_an_update()), Err(failure));
    assert!((0..50).any(|seed| Simulation::new().run(seed, lose_an_update()).is_ok()), "it depends on the order");
}

#[test]
fn explore_prints_a_seed_that_the_environment_can_replay() {
    const SEEDS_OF_CHILD: &str = "ONSTAGE_TEST_SEEDS";
    if let Ok(count) = env::var(SEEDS_OF_CHILD) {
        return watchdog(move || explore(0..count.parse().unwrap(), lose_an_update));
    }
    let child = |count: &str, seed: Option<&str>| {
        let mut child = Command::new(env::current_exe().unwrap());
        child.args([&thread_name(), "--exact", "--nocapture"]).env(SEEDS_OF_CHILD, count).env_remove("ONSTAGE_SEED");
        let output = child.envs(seed.map(|seed| ("ONSTAGE_SEED", seed))).output().unwrap();
        assert!(!output.status.success());
        String::from_utf8(output.stderr).unwrap()
    };
    let seed = failure_of(Simulation::new(), lose_an_update).seed().to_string();
    let report = ["an update was lost", &format!("ONSTAGE_SEED={seed}\n")];
    assert_mentions(child("50", None), &report);
    assert_mentions(child("0", Some(&seed)), &report);
    assert_mentions(child("0", None), &["no seeds"]);
    assert_mentions(child("50", Some("seven")), &["must be a whole number"]);
}

#[test]
fn a_panic_that_nobody_awaits_is_a_failure() {
    assert_fails(FailureKind::Panicked, &["\"teller\"", "in a handler", file!()], async || {
        Actor::builder().name("teller").start(()).send(|()| panic!("in a handler")).unwrap();
    });
    assert_fails(FailureKind::Panicked, &["a task", "detached"], async || {
        spawn(async { panic!("detached") });
        pending().await
    });
}

#[test]
fn allowing_panics_does_not_excuse_the_test() {
    let failure = failure_of(Simulation::new().allow_panics(), async || {
        spawn(async { panic!("excused") }).await.unwrap_err();
        panic!("not excused");
    });
    assert_mentions(failure, &["the test panicked: not excused"]);
}

#[test]
fn the_test_may_catch_its_own_panic() {
    in_many_orders(async || assert!(panic::catch_unwind(|| panic!("caught")).is_err()));
}

#[test]
fn when_everything_waits_it_says_who() {
    let waiters = ["after 5s", "the test", "task \"listener\"", file!(), "an async method of", "\"vault\""];
    assert_fails(FailureKind::Stuck, &waiters, async || {
        TaskBuilder::new().name("listener").spawn(pending::<()>());
        spawn(sleep(Duration::MAX));
        sleep(Duration::from_secs(5)).await;
        Actor::builder().name("vault").start(()).call_async(async |_| pending::<()>().await).await.unwrap();
    });
}

#[test]
fn a_blocking_call_that_cannot_end_is_stuck() {
    assert_fails(FailureKind::Stuck, &["the test"], async || block_on(pending()));
    assert_fails(FailureKind::Stuck, &["1 job(s) in `block_on`"], async || {
        spawn_blocking(|| block_on(pending::<()>())).await.unwrap();
    });
}

#[test]
fn a_wait_beside_an_endless_timer_ends() {
    assert_fails(FailureKind::Endless, &["5000 steps", "task \"listener\""], async || {
        let heart = Actor::new(());
        heart.send_every(Duration::from_secs(1), |()| {});
        TaskBuilder::new().name("listener").spawn(pending::<()>()).await.unwrap();
    });
}

async fn yield_for_ever() {
    loop {
        yield_now().await;
    }
}

#[test]
fn endless_yields_end() {
    assert_fails(FailureKind::Endless, &[], yield_for_ever);
    assert_fails(FailureKind::Endless, &[file!()], async || spawn(yield_for_ever()).await.unwrap());
    assert_fails(FailureKind::Endless, &[], async || spawn_blocking(|| block_on(yield_for_ever())).await.unwrap());
}

#[test]
fn endless_sends_end_whatever_the_actors_quota() {
    fn again((): &mut ()) {
        _ = Actor::current().unwrap().send(again);
    }
    for quota in [Quota::default(), Quota::new(0, Duration::ZERO)] {
        assert_fails(FailureKind::Endless, &[], async move || {
            Actor::builder().quota(quota).start(()).send(again).unwrap();
            pending().await
        });
    }
}

#[test]
fn blocking_a_worker_is_a_failure_even_where_panics_are_allowed() {
    let failure = failure_of(Simulation::new().allow_panics(), async || {
        _ = spawn(async { block_on(yield_now()) }).await;
    });
    assert_eq!(failure.kind(), FailureKind::Blocked);
    assert_mentions(failure, &["spawn_blocking"]);
}

#[test]
fn waiting_in_a_run_loop_fails_rather_than_hangs() {
    assert_fails(FailureKind::Blocked, &["run_until"], async || {
        RunLoop::new().run_until(sleep(Duration::from_secs(1)));
    });
}
