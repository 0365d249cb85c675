//! The actors' state, and all the SQL. It is plain blocking code that shares its connection through an `Rc`.

use std::path::Path;
use std::rc::Rc;

use rusqlite::Connection;

use crate::{AccountId, Cents, Error, Transfer};

pub fn open(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = NORMAL;
         CREATE TABLE IF NOT EXISTS accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL) STRICT;
         CREATE TABLE IF NOT EXISTS journal (
             payer INTEGER NOT NULL, payee INTEGER NOT NULL, amount INTEGER NOT NULL
         ) STRICT;",
    )?;
    Ok(connection)
}

pub struct Account {
    connection: Rc<Connection>,
    id: AccountId,
    /// As last committed.
    pub balance: Cents,
}

impl Account {
    pub fn load(connection: Rc<Connection>, id: AccountId, opening_balance: Cents) -> rusqlite::Result<Self> {
        connection.execute("INSERT OR IGNORE INTO accounts VALUES (?, ?)", (id, opening_balance))?;
        let balance = connection.query_one("SELECT balance FROM accounts WHERE id = ?", [id], |row| row.get(0))?;
        Ok(Self { connection, id, balance })
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Writes to the open transaction, and returns what the balance will be if that commits.
    pub fn write_change(&self, change: Cents) -> Result<Cents, Error> {
        let update = "UPDATE accounts SET balance = balance + ? WHERE id = ? RETURNING balance";
        let balance = self.connection.query_one(update, (change, self.id), |row| row.get(0))?;
        if balance < 0 { Err(Error::InsufficientFunds(self.id)) } else { Ok(balance) }
    }
}

pub struct Journal {
    connection: Rc<Connection>,
}

impl Journal {
    pub fn new(connection: Rc<Connection>) -> Self {
        Self { connection }
    }

    pub fn record(&self, Transfer { from, to, amount }: Transfer) -> rusqlite::Result<()> {
        self.connection.execute("INSERT INTO journal VALUES (?, ?, ?)", (from, to, amount)).map(drop)
    }

    pub fn entries(&self) -> rusqlite::Result<u32> {
        self.connection.query_one("SELECT count(*) FROM journal", [], |row| row.get(0))
    }
}
