//! Timers. The clock is only ever used for lower bounds, which no load can break.

use futures_lite::StreamExt;

use crate::prelude::*;

const PERIOD: Duration = Duration::from_millis(2);

on_every_executor!(a_sleep_never_ends_early);
fn a_sleep_never_ends_early(stage: &Stage) {
    let sleepers = [0, 1, 999, 1_000, 400_000, 999_999, 1_000_001, 2_500_000, 7_000_000].map(|nanoseconds| {
        stage.spawn(async move {
            let (start, duration) = (Instant::now(), Duration::from_nanos(nanoseconds));
            sleep(duration).await;
            assert!(start.elapsed() >= duration);
        })
    });
    sleepers.into_iter().for_each(wait);
}

#[test]
fn polling_a_sleep_often_does_not_end_it_early() {
    with_pool(1, |_| {
        let start = Instant::now();
        let mut nap = pin!(sleep(PERIOD));
        while poll_once(&mut nap).is_pending() {}
        assert!(start.elapsed() >= PERIOD);
    });
}

#[test]
fn a_sleep_wakes_whoever_polled_it_last() {
    with_pool(1, |_| {
        let mut nap = Box::pin(sleep(10 * PERIOD));
        if poll_once(&mut nap).is_pending() {
            wait(spawn(nap));
        }
    });
}

#[test]
fn a_long_sleep_that_is_first_polled_late_ends_and_one_that_is_not_waits() {
    with_pool(1, |_| {
        let (overdue, mut ahead) = (sleep(Duration::from_secs(1)), sleep(HOUR));
        block_on(sleep(Duration::from_secs(1)));
        assert!(poll_once(&mut ahead).is_pending());
        block_on(overdue);
    });
}

#[test]
fn a_long_sleep_that_is_overdue_after_a_shutdown_is_ready_at_once() {
    watchdog(|| {
        let system = ActorSystem::builder().workers(1).build().unwrap();
        let (mut earlier, mut long) = system.enter(|| (sleep(500 * MILLISECOND), sleep(Duration::from_secs(1))));
        _ = poll_once(&mut earlier);
        drop(system);
        thread::sleep(Duration::from_secs(1));
        assert!(poll_once(&mut long).is_ready());
    });
}

#[test]
fn any_duration_is_accepted_and_long_timers_do_not_delay_short_ones() {
    with_pool(1, |_| {
        let actor = Actor::new(());
        for long in [HOUR, 1_000_000 * HOUR, Duration::from_secs(i64::MAX as u64), Duration::MAX] {
            let timers = [
                spawn(sleep(long)),
                spawn(async move { interval(long).tick().await }),
                spawn(async move { timeout(long, pending()).await.unwrap() }),
                actor.send_after(long, |_| ()),
                actor.send_every(long, |_| ()),
            ];
            assert_eq!(wait(timeout(long, spawn(sleep(PERIOD)))).ok(), Some(()));
            timers.iter().for_each(JoinHandle::cancel);
            assert_eq!(timers.map(|timer| failure(timer).kind()), [ErrorKind::Cancelled; 5]);
        }
    });
}

#[test]
fn thousands_of_timers_all_fire_among_cancelled_ones() {
    with_pool(2, |_| {
        let mut random = fastrand::Rng::with_seed(1);
        let pairs: Vec<_> = (0..2_000)
            .map(|_| Duration::from_micros(random.u64(..20_000)))
            .map(|duration| (spawn(sleep(duration)), spawn(sleep(duration))))
            .collect();
        pairs.iter().for_each(|(_, cancelled)| cancelled.cancel());
        pairs.into_iter().for_each(|(kept, _)| wait(kept));
    });
}

on_every_executor!(a_timeout_gives_the_output_or_drops_the_future_after_the_limit);
fn a_timeout_gives_the_output_or_drops_the_future_after_the_limit(stage: &Stage) {
    stage.run_task(async {
        assert_eq!(timeout(Duration::ZERO, async { 7 }).await.unwrap(), 7, "a ready future wins");
        let (start, drops) = (Instant::now(), DropCounter::new());
        assert_eq!(kind_of(timeout(PERIOD, never_finishing(drops.token()).0).await), ErrorKind::TimedOut);
        assert!(start.elapsed() >= PERIOD);
        assert_eq!(drops.dropped(), 1);
    });
}

on_every_executor!(a_timeout_fires_on_a_future_that_is_always_busy);
fn a_timeout_fires_on_a_future_that_is_always_busy(stage: &Stage) {
    let actor = stage.actor(());
    let busy = async move { while actor.call_inline(|_| ()).await.is_ok() {} };
    assert_eq!(kind_of(stage.run_task(async { timeout(PERIOD, busy).await })), ErrorKind::TimedOut);
}

on_every_executor!(an_interval_first_ticks_after_one_period_and_is_a_stream);
fn an_interval_first_ticks_after_one_period_and_is_a_stream(stage: &Stage) {
    stage.run_task(async {
        let start = Instant::now();
        let mut ticks = interval(PERIOD);
        ticks.tick().await;
        assert!(start.elapsed() >= PERIOD);
        assert_eq!(ticks.take(3).count().await, 3);
        assert!(start.elapsed() >= 4 * PERIOD);
    });
}

#[test]
fn an_interval_skips_the_ticks_that_it_missed() {
    with_pool(1, |_| {
        let mut ticks = interval(PERIOD);
        block_on(ticks.tick());
        thread::sleep(10 * PERIOD);
        let resumed = Instant::now();
        // One is overdue and the next may be imminent, but the third is a whole period after that.
        (0..3).for_each(|_| block_on(ticks.tick()));
        assert!(resumed.elapsed() >= PERIOD);
    });
}

#[test]
fn a_period_of_zero_ticks_without_starving_anyone() {
    with_pool(1, |_| {
        let (actor, ticks) = (Actor::new(()), Log::new());
        actor.send_every(Duration::ZERO, with!([ticks], move |_| ticks.push(())));
        spawn(interval(Duration::ZERO).count());
        ticks.wait_for(3);
        assert_eq!(in_a_handler(|| 7), 7);
    });
}

on_every_executor!(a_delayed_send_runs_on_the_actor_and_never_early);
fn a_delayed_send_runs_on_the_actor_and_never_early(stage: &Stage) {
    let (log, start, place) = (Log::new(), Instant::now(), stage.place);
    let actor = stage.actor(log.clone());
    wait(actor.send_after(PERIOD, move |log| log.push((place.is_here(), start.elapsed() >= PERIOD))));
    assert_eq!(log.wait_for(1), [(true, true)]);
}

on_every_executor!(a_repeating_send_keeps_its_period_until_cancelled);
fn a_repeating_send_keeps_its_period_until_cancelled(stage: &Stage) {
    let (times, start, drops) = (Log::new(), Instant::now(), DropCounter::new());
    let (actor, token) = (stage.actor(times.clone()), drops.token());
    let timer = actor.send_every(PERIOD, move |times| {
        let _owned_by_the_timer = &token;
        times.push(start.elapsed());
    });
    assert!((1..).zip(times.wait_for(3)).all(|(tick, time)| time >= tick * PERIOD));
    timer.cancel();
    assert_eq!(failure(timer).kind(), ErrorKind::Cancelled);
    drops.wait_for_all();
}

#[test]
fn a_cancelled_delayed_send_drops_its_message_at_once() {
    with_pool(1, |stage| {
        let (actor, drops) = (Actor::new(()), DropCounter::new());
        let token = drops.token();
        let timer = actor.send_after(HOUR, |_| drop(token));
        timer.cancel();
        assert_eq!(failure(timer).kind(), ErrorKind::Cancelled);
        assert_eq!((drops.dropped(), stage.dead_letters.len()), (1, 0));
    });
}

#[test]
fn ticks_do_not_pile_up_behind_a_busy_actor() {
    with_pool(2, |_| {
        let actor = Actor::new(());
        let release = occupy(&actor);
        actor.send_every(MILLISECOND, |_| ());
        eventually(|| actor.mailbox_depth() > 0);
        block_on(sleep(20 * MILLISECOND));
        assert_eq!(actor.mailbox_depth(), 1);
        release.open();
    });
}

#[test]
fn a_delayed_send_is_not_lost_to_a_full_mailbox() {
    with_pool(1, |_| {
        let (actor, log) = (Actor::builder().capacity(1).start(()), Log::new());
        let all_the_room = actor.try_reserve().unwrap();
        actor.send_after(MILLISECOND, log.note("delayed"));
        block_on(sleep(5 * PERIOD));
        drop(all_the_room);
        assert_eq!(log.wait_for(1), ["delayed"]);
    });
}
