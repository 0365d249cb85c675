//! Random transfers between accounts, which refuse to be overdrawn. Per transfer.

use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};
use crate::workload::{Finish, finish_line};

const ACCOUNTS: u64 = 1000;
const OPENING_BALANCE: u64 = 10_000;
const LARGEST_TRANSFER: u64 = 100;

struct Account<L: Library> {
    balance: u64,
    teller: L::Address<Teller>,
}

enum Order<L: Library> {
    Transfer { amount: u64, to: L::Address<Account<L>> },
    Credit(u64),
    Statement,
}

impl<L: Library> Behaviour for Account<L> {
    type Message = Order<L>;

    fn handle(&mut self, order: Order<L>) {
        match order {
            Order::Transfer { amount, .. } if amount > self.balance => self.teller.send(Receipt::Refused),
            Order::Transfer { amount, to } => {
                self.balance -= amount;
                to.send(Order::Credit(amount));
            }
            Order::Credit(amount) => {
                self.balance += amount;
                self.teller.send(Receipt::Paid);
            }
            Order::Statement => {}
        }
    }

    fn answer(&self) -> u64 {
        self.balance
    }
}

struct Teller {
    open: u64,
    paid: u64,
    finish: Finish,
}

#[derive(PartialEq)]
enum Receipt {
    Paid,
    Refused,
}

impl Behaviour for Teller {
    type Message = Receipt;

    fn handle(&mut self, receipt: Receipt) {
        self.paid += u64::from(receipt == Receipt::Paid);
        self.open -= 1;
        if self.open == 0 {
            self.finish.report(self.paid);
        }
    }
}

pub async fn run<L: Library>(transfers: u64) -> Sample {
    let (finish, results) = finish_line();
    let teller = L::start(Teller { open: transfers, paid: 0, finish });
    let open = |group| L::start_in(group, Account::<L> { balance: OPENING_BALANCE, teller: teller.clone() });
    let accounts: Vec<_> = (0..ACCOUNTS).map(open).collect();
    audit::<L>(&accounts).await;
    let mut random = fastrand::Rng::with_seed(1);

    let clock = Clock::start();
    for _ in 0..transfers {
        let [from, to] = [(); 2].map(|()| &accounts[random.usize(..accounts.len())]);
        from.send(Order::Transfer { amount: random.u64(1..=LARGEST_TRANSFER), to: to.clone() });
    }
    let paid = results.sum(1).await;
    let sample = clock.stop(transfers);

    assert!(paid > 0);
    audit::<L>(&accounts).await;
    sample
}

async fn audit<L: Library>(accounts: &[L::Address<Account<L>>]) {
    let mut total = 0;
    for account in accounts {
        total += account.call(Order::Statement).await;
    }
    assert_eq!(total, ACCOUNTS * OPENING_BALANCE);
}
