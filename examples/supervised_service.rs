//! A service under load and bad input: a bounded mailbox holds producers back, a panic costs one request and brings
//! fresh state, a lost message is reported, and shutdown waits for what was accepted.

use std::time::Duration;

use onstage::{Actor, ActorSystem, Error, ErrorKind, Restart};

#[derive(Default)]
struct Meter {
    total: u64,
}

impl Meter {
    fn record(&mut self, reading: &str) -> u64 {
        // The bug that supervision is there for.
        self.total += reading.parse::<u64>().expect("a reading is a number");
        self.total
    }
}

async fn run() -> Result<(), Error> {
    let policy =
        Restart::at_most(3, Duration::from_secs(60)).backoff(Duration::from_millis(10), Duration::from_secs(1));
    let meter = Actor::builder().name("meter").capacity(16).supervise(policy, || {
        println!("the meter starts");
        Ok(Meter::default())
    });

    // `reserve` waits for room, where `send` would fail with `Full`.
    for _ in 0..10_000 {
        meter.reserve().await?.send(|meter| _ = meter.record("1"))?;
    }

    // An address for clients: it takes readings, and hides the state.
    let readings = meter.to_ref(Meter::record);
    let total = readings.call("0").await?;
    println!("10000 readings went through a mailbox of 16: the total is {total}");
    assert_eq!(total, 10_000);

    let failure = readings.call("twelve").await.expect_err("the handler panics");
    println!("the caller is told: {failure}");
    assert_eq!(failure.kind(), ErrorKind::Panicked);

    let total = readings.call("5").await?;
    println!("the same address reaches fresh state: the total is {total}");
    assert_eq!(total, 5);

    // Nobody waits for the answer to a send, so one that `kill` leaves unhandled becomes a dead letter.
    meter.send(move |_| {
        readings.send("7").expect("the mailbox has room");
        Actor::<Meter>::current().expect("this is the meter's handler").kill();
    })?;
    println!("the meter ended: {}", meter.stopped().await);
    Ok(())
}

fn main() -> Result<(), Error> {
    let system = ActorSystem::builder().on_dead_letter(|letter| println!("dead letter: {letter}")).build()?;
    system.block_on(run())?;
    system.shutdown(Duration::from_secs(5))?;
    println!("shut down; dead letters: {}", system.stats().dead_letters);
    assert_eq!(system.stats().dead_letters, 1);
    Ok(())
}
