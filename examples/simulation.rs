//! Finds a reentrancy bug by simulation, replays it from its seed, and shows that the fix holds.
//!
//! `cargo run --example simulation --features testing`

use std::time::Duration;

use onstage::testing::Simulation;
use onstage::{Actor, Error, sleep, spawn};

const SEEDS: u64 = 1000;
const HOUR: Duration = Duration::from_secs(3600);

/// An account's balance.
type Account = Actor<i64>;

/// Stands in for a slow service.
async fn ask_the_fraud_desk() {
    spawn(sleep(HOUR)).await.unwrap();
}

/// Checks, awaits, and then acts. Other messages run at the await, so the check can be out of date.
async fn withdraw(account: Account, amount: i64) -> Result<(), Error> {
    let task = account.spawn(async move |account| {
        if account.with(|balance| *balance >= amount) {
            ask_the_fraud_desk().await;
            account.with(|balance| *balance -= amount);
        }
    });
    task.await
}

/// `call_async` keeps the account to itself across the await.
async fn withdraw_exclusively(account: Account, amount: i64) -> Result<(), Error> {
    let method = account.call_async(async move |balance: &mut i64| {
        if *balance >= amount {
            ask_the_fraud_desk().await;
            *balance -= amount;
        }
    });
    method.await
}

/// The rent is due an hour after the shopping, just as the fraud desk answers. Most orders go well.
async fn never_overdrawn<F>(withdraw: fn(Account, i64) -> F)
where
    F: Future<Output = Result<(), Error>> + Send + 'static,
{
    let account = Account::new(100);
    let shopping = spawn(withdraw(account.clone(), 70));
    sleep(HOUR).await;
    let rent = spawn(withdraw(account.clone(), 80));
    for payment in [shopping, rent] {
        payment.await.unwrap().unwrap();
    }
    let balance = account.call(|balance| *balance).await.unwrap();
    assert!(balance >= 0, "the balance is {balance}");
}

fn main() {
    let simulation = Simulation::new();

    let failure = simulation.try_explore(0..SEEDS, || never_overdrawn(withdraw)).expect_err("some order overdraws");
    println!("check, await, act: {failure}");

    let replay = simulation.run(failure.seed(), never_overdrawn(withdraw)).expect_err("that seed fails every time");
    println!("replayed:          {replay}");
    assert_eq!(failure, replay);

    simulation.try_explore(0..SEEDS, || never_overdrawn(withdraw_exclusively)).expect("no order overdraws");
    println!("with call_async:   all {SEEDS} seeds pass");
}
