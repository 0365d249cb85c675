//! Tellers on the pool make random transfers at once. A few of them panic between the debit and the credit, and the
//! total stays what it was.
//!
//! Run it with `cargo run [-- FILE]`. Without a file the database is in memory.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use ledger::{AccountId, Cents, Error, Ledger, Transfer};
use onstage::{ErrorKind, TaskGroup};

const ACCOUNTS: AccountId = 8;
const OPENING_BALANCE: Cents = 10_000;
const TELLERS: u32 = 4;
const TRANSFERS_EACH: u32 = 1_000;

#[derive(Debug, Default)]
struct Tally {
    committed: u32,
    refused: u32,
    panicked: u32,
}

fn random_transfer() -> Transfer {
    let from = fastrand::u32(..ACCOUNTS);
    let to = (from + fastrand::u32(1..ACCOUNTS)) % ACCOUNTS;
    Transfer { from, to, amount: fastrand::i64(1..OPENING_BALANCE / 4) }
}

async fn teller(ledger: Arc<Ledger>) -> Result<Tally, Error> {
    let mut tally = Tally::default();
    for number in 0..TRANSFERS_EACH {
        // Halfway through its day, each teller has one transfer go wrong.
        let sabotage = tally.panicked == 0 && number >= TRANSFERS_EACH / 2;
        let halfway = move || assert!(!sabotage, "a deliberate panic, with the money taken and not yet given");
        match ledger.transfer(random_transfer(), halfway).await {
            Ok(()) => tally.committed += 1,
            Err(Error::InsufficientFunds(_)) => tally.refused += 1,
            Err(Error::Actor(error)) if error.kind() == ErrorKind::Panicked => tally.panicked += 1,
            Err(error) => return Err(error),
        }
    }
    Ok(tally)
}

async fn run(path: PathBuf) -> Result<(), Error> {
    let ledger = Arc::new(Ledger::open(path, ACCOUNTS, OPENING_BALANCE).await?);
    let before: Cents = ledger.balances().await?.iter().sum();

    let mut tellers: TaskGroup<_> = (0..TELLERS).map(|_| teller(ledger.clone())).collect();
    while let Some(tally) = tellers.join_next().await {
        let Tally { committed, refused, panicked } = tally??;
        println!("teller: {committed} committed, {refused} refused, {panicked} panicked");
    }

    let balances = ledger.balances().await?;
    let after: Cents = balances.iter().sum();
    println!("journal: {} entries", ledger.entries().await?);
    println!("balances: {balances:?}");
    println!("total: {before} before, {after} after");
    assert_eq!(before, after);
    ledger.close().await;
    Ok(())
}

fn main() -> ExitCode {
    let path = std::env::args_os().nth(1).unwrap_or(":memory:".into());
    match onstage::block_on(run(path.into())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ledger: {error}");
            ExitCode::FAILURE
        }
    }
}
