//! The virtual clock. Each of these would outlast the watchdog on a real one.

use std::future::pending;
use std::time::Duration;

use onstage::testing::{Simulation, elapsed};
use onstage::{Actor, ErrorKind, Restart, interval, sleep, spawn, timeout, yield_now};

use crate::in_many_orders;
use crate::support::watchdog;

const HOUR: Duration = Duration::from_secs(3600);
const NANOSECOND: Duration = Duration::from_nanos(1);

#[test]
fn timers_fire_exactly_on_time() {
    in_many_orders(async || {
        let sleepers = [HOUR + NANOSECOND, HOUR, NANOSECOND, Duration::ZERO].map(|length| {
            spawn(async move {
                sleep(length).await;
                assert_eq!(elapsed(), length);
            })
        });
        for sleeper in sleepers {
            sleeper.await.unwrap();
        }
    });
}

#[test]
fn an_hour_of_ticks_loses_none() {
    in_many_orders(async || {
        let (minutes, mut seconds) = (Actor::new(0), interval(Duration::from_secs(1)));
        minutes.send_every(HOUR / 60, |n| *n += 1);
        for _ in 0..=3600 {
            seconds.tick().await;
        }
        assert_eq!(minutes.call(|n| *n).await.unwrap(), 60);
        assert_eq!(elapsed(), HOUR + Duration::from_secs(1));
    });
}

#[test]
fn a_timeout_fires_only_once_nothing_can_run() {
    in_many_orders(async || {
        let busy = spawn(async {
            for _ in 0..100 {
                yield_now().await;
            }
        });
        timeout(NANOSECOND, busy).await.unwrap().unwrap();
        assert_eq!(timeout(HOUR, pending::<()>()).await.unwrap_err().kind(), ErrorKind::TimedOut);
        assert_eq!(elapsed(), HOUR);
    });
}

#[test]
fn a_restart_backs_off_in_virtual_time() {
    let test = async || {
        let actor = Actor::builder().supervise(Restart::at_most(1, HOUR).backoff(HOUR, HOUR), || Ok(()));
        assert_eq!(actor.call(|()| panic!("expected")).await.unwrap_err().kind(), ErrorKind::Panicked);
        assert_eq!(actor.call(|()| elapsed()).await.unwrap(), HOUR);
    };
    watchdog(move || Simulation::new().allow_panics().try_explore(0..5, test)).unwrap();
}

#[test]
#[should_panic = "only inside a simulation"]
fn there_is_no_virtual_time_outside_a_simulation() {
    elapsed();
}
