//! Checks the ledger through its API, and the real program through the file that it leaves.

use std::path::Path;
use std::pin::pin;
use std::process::{Command, Output};
use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use ledger::{Cents, Error, Ledger, Transfer};
use onstage::{ErrorKind, TaskGroup};
use rusqlite::Connection;

fn with_watchdog<T>(test: impl Future<Output = T>) -> T {
    onstage::block_on(onstage::timeout(Duration::from_secs(120), test)).expect("the test hung")
}

async fn in_memory(accounts: u32, opening_balance: Cents) -> Ledger {
    Ledger::open(":memory:".into(), accounts, opening_balance).await.unwrap()
}

fn is_panic(outcome: &Result<(), Error>) -> bool {
    matches!(outcome, Err(Error::Actor(error)) if error.kind() == ErrorKind::Panicked)
}

fn run_program(path: &Path) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ledger"));
    command.arg(path);
    with_watchdog(onstage::spawn_blocking(move || command.output())).unwrap().unwrap()
}

#[test]
fn a_panic_halfway_rolls_back_and_both_accounts_go_on() {
    with_watchdog(async {
        let ledger = in_memory(2, 100).await;
        let transfer = Transfer { from: 0, to: 1, amount: 30 };
        let (release, gate) = mpsc::channel::<()>();
        let mut doomed = pin!(ledger.transfer(transfer, move || gate.recv().expect("a panic halfway")));
        let mut balances = pin!(ledger.balances());

        // Both are queued before the panic, so the balances are the very next thing that the executor is asked for.
        let mut context = Context::from_waker(Waker::noop());
        assert!(doomed.as_mut().poll(&mut context).is_pending());
        assert!(balances.as_mut().poll(&mut context).is_pending());
        drop(release);
        assert!(is_panic(&doomed.await));
        assert_eq!(balances.await.unwrap(), [100, 100]);

        ledger.transfer(transfer, || ()).await.unwrap();
        assert_eq!(ledger.balances().await.unwrap(), [70, 130]);
        assert_eq!(ledger.entries().await.unwrap(), 1);
    });
}

#[test]
fn a_refused_transfer_changes_nothing() {
    with_watchdog(async {
        let ledger = in_memory(2, 100).await;
        let attempt = |from, to, amount| ledger.transfer(Transfer { from, to, amount }, || ());
        assert!(matches!(attempt(0, 1, 101).await, Err(Error::InsufficientFunds(0))));
        assert!(matches!(attempt(0, 2, 1).await, Err(Error::NoSuchAccount(2))));
        assert!(matches!(attempt(0, 0, 1).await, Err(Error::InvalidTransfer)));
        assert!(matches!(attempt(0, 1, -1).await, Err(Error::InvalidTransfer)));

        attempt(0, 1, 100).await.unwrap();
        assert_eq!(ledger.balances().await.unwrap(), [0, 200]);
        assert_eq!(ledger.entries().await.unwrap(), 1);
    });
}

#[test]
fn a_panic_fails_none_of_the_transfers_queued_around_it() {
    with_watchdog(async {
        let ledger = Arc::new(in_memory(4, 1_000).await);
        let mut expected = [1_000; 4];
        let mut transfers = TaskGroup::new();
        for number in 0..1_000 {
            let transfer = Transfer { from: number % 4, to: (number + 1 + number % 3) % 4, amount: 1 };
            let sabotage = number % 25 == 0;
            if !sabotage {
                expected[transfer.from as usize] -= 1;
                expected[transfer.to as usize] += 1;
            }
            let ledger = ledger.clone();
            transfers.spawn(async move {
                let outcome = ledger.transfer(transfer, move || assert!(!sabotage)).await;
                assert!(if sabotage { is_panic(&outcome) } else { outcome.is_ok() }, "{transfer:?}: {outcome:?}");
                assert_eq!(ledger.balances().await.unwrap().iter().sum::<Cents>(), 4_000);
            });
        }
        while let Some(checked) = transfers.join_next().await {
            checked.unwrap();
        }
        assert_eq!(ledger.balances().await.unwrap(), expected);
        assert_eq!(ledger.entries().await.unwrap(), 960);
    });
}

#[test]
fn the_program_leaves_a_file_whose_journal_explains_every_balance() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("ledger-{}.db", std::process::id()));
    let mut committed = 0;
    // The second run starts from what the first one left.
    for _ in 0..2 {
        let output = run_program(&path);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let report = String::from_utf8(output.stdout).unwrap();
        assert_eq!(report.matches(", 1 panicked").count(), 4, "{report}");
        let counts = report.lines().filter_map(|line| line.strip_prefix("teller: ")?.split(' ').next());
        committed += counts.map(|count| count.parse::<i64>().unwrap()).sum::<i64>();

        let database = Connection::open(&path).unwrap();
        let number = |query| database.query_one(query, [], |row| row.get::<_, i64>(0)).unwrap();
        assert_eq!(number("SELECT sum(balance) FROM accounts"), 80_000);
        assert_eq!(number("SELECT count(*) FROM journal"), committed);
        let explained = "SELECT count(*) FROM accounts WHERE balance >= 0 AND balance = 10000
            + (SELECT total(amount) FROM journal WHERE payee = id)
            - (SELECT total(amount) FROM journal WHERE payer = id)";
        assert_eq!(number(explained), 8);
    }
    std::fs::remove_file(path).unwrap();
}

#[test]
fn the_program_says_when_it_cannot_open_the_file() {
    let output = run_program(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("no such directory/ledger.db"));
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("unable to open database file"));
}
