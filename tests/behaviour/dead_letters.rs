//! Nothing is lost in silence.

use crate::prelude::*;

/// Ends an actor, as the last act of a handler, with `count` sends in its mailbox.
fn strand(actor: Actor<()>, count: usize, end: fn(&Actor<()>)) {
    let release = occupy_then(&actor, with!([actor], move |_| end(&actor)));
    (0..count).for_each(|_| actor.send(|_| ()).unwrap());
    release.open();
    block_on(actor.stopped());
}

on_every_executor!(sends_left_unhandled_are_counted_and_reported_with_the_actor_and_the_cause);
fn sends_left_unhandled_are_counted_and_reported_with_the_actor_and_the_cause(stage: &Stage) {
    strand(stage.builder().name("victim").start(()), 3, Actor::kill);
    stage.dead_letters.wait_for(3).iter().for_each(|letter| assert_mentions(letter, &["victim", "killed"]));
    strand(stage.builder().name("fragile").start(()), 2, |_| panic!("boom"));
    stage.dead_letters.wait_for(5)[3..].iter().for_each(|letter| assert_mentions(letter, &["fragile", "boom"]));
    assert_eq!(stage.system.stats().dead_letters, 5);
}

on_every_executor!(what_is_refused_or_answered_is_no_dead_letter);
fn what_is_refused_or_answered_is_no_dead_letter(stage: &Stage) {
    let actor = stage.actor(());
    let release = occupy(&actor);
    let unhandled = actor.call(|_| ());
    actor.kill();
    actor.send(|_| ()).unwrap_err();
    release.open();
    failure(unhandled);
    block_on(actor.stopped());
    assert_eq!((stage.system.stats().dead_letters, stage.dead_letters.len()), (0, 0));
}

on_every_executor!(senders_that_race_the_end_are_each_handled_refused_or_reported);
fn senders_that_race_the_end_are_each_handled_refused_or_reported(stage: &Stage) {
    const SENDERS: usize = 4;
    const EACH: usize = 200;
    let endings: [fn(&Actor<()>); 3] = [Actor::stop, Actor::kill, |_| panic!("the end")];
    for (round, end) in endings.into_iter().cycle().take(12).enumerate() {
        let (actor, drops, handled) = (stage.actor(()), DropCounter::new(), Log::new());
        let reported_before = stage.dead_letters.len();
        let refused = AtomicUsize::new(0);
        let send_all = || {
            for kind in SendKind::ALL.into_iter().cycle().take(EACH) {
                let token = drops.token();
                let handler = with!([handled], move |_: &mut ()| {
                    let _token = token;
                    handled.push(());
                    if handled.len() == 1 + 20 * round {
                        end(&Actor::current().unwrap());
                    }
                });
                refused.fetch_add(usize::from(kind.try_send(&actor, handler).is_err()), SeqCst);
                thread::yield_now();
            }
        };
        thread::scope(|scope| (0..SENDERS).for_each(|_| _ = scope.spawn(send_all)));
        block_on(actor.stopped());
        drops.wait_for_all();
        let reported = reported_before + SENDERS * EACH - handled.len() - refused.into_inner();
        assert_eq!(stage.dead_letters.wait_for(reported).len(), reported);
        assert_eq!(stage.system.stats().dead_letters, reported as u64);
    }
}

on_every_executor!(calls_that_race_the_end_each_get_their_reply_or_an_error);
fn calls_that_race_the_end_each_get_their_reply_or_an_error(stage: &Stage) {
    for end in [Actor::stop, Actor::kill].into_iter().cycle().take(10) {
        let (actor, drops, handled) = (stage.builder().capacity(4).start(()), DropCounter::new(), Log::new());
        let call_until_refused = || {
            let mut answered = 0;
            loop {
                let token = drops.token();
                let handler = with!([handled], move |_: &mut ()| {
                    handled.push(());
                    token
                });
                match actor.call_blocking(handler) {
                    Ok(_) => answered += 1,
                    Err(error) => break (answered, error.kind()),
                }
            }
        };
        let [(first, first_error), (second, second_error)] = thread::scope(|scope| {
            let callers = [(); 2].map(|()| scope.spawn(call_until_refused));
            handled.wait_for(10);
            end(&actor);
            callers.map(|caller| caller.join().unwrap())
        });
        assert_eq!([first_error, second_error], [ErrorKind::Stopped; 2]);
        assert_eq!(first + second, handled.len());
        drops.wait_for_all();
    }
}

#[test]
fn the_report_may_send_and_may_panic() {
    watchdog(|| {
        let (listener, log) = (Actor::on(thread_executor("listener"), ()), Log::new());
        let report = with!([log], move |_: &Error| {
            listener.send(log.note(())).unwrap();
            panic!("in the report");
        });
        let stage = Stage::configured(Kind::Pool(1), |system| system.on_dead_letter(report));
        strand(stage.actor(()), 3, Actor::kill);
        assert_eq!(log.wait_for(3).len(), 3);
        assert_eq!(state_of(&stage.actor(7)), 7);
    });
}

#[test]
fn by_default_only_those_that_a_failure_caused_go_to_stderr_at_a_limited_rate() {
    let stderr = in_child_process(|| {
        strand(Actor::builder().name("killed-on-purpose").start(()), 1_000, Actor::kill);
        strand(Actor::builder().name("fragile").start(()), 1_000, |_| panic!("boom"));
        eventually(|| ActorSystem::global().stats().dead_letters == 2_000);
    });
    let Some(stderr) = stderr else { return };
    assert!((1..=20).contains(&stderr.lines().filter(|line| line.contains("fragile")).count()), "{stderr}");
    assert!(!stderr.contains("killed-on-purpose"), "{stderr}");
}
