//! A chat server on loopback. tokio watches the sockets, and everything else runs on onstage's pool: a task for each
//! client, and an actor for each room.
//!
//! Run it with `cargo run [-- PORT]`, join with `nc 127.0.0.1 7878`, and stop it with Ctrl-C.

mod client;
mod lines;
mod outbox;
mod room;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::process::ExitCode;
use std::time::Duration;

use futures_lite::FutureExt;
use onstage::{Actor, ActorSystem, TaskGroup};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use room::Directory;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const DEFAULT_PORT: u16 = 7878;
/// The usual limit of 1,024 open files is soon reached with a socket for each client.
const OPEN_FILES: u64 = 65_536;

enum Event {
    Connected(io::Result<(TcpStream, SocketAddr)>),
    Left(std::result::Result<Result, onstage::Error>),
    Interrupted(io::Result<()>),
}

fn report(outcome: std::result::Result<Result, onstage::Error>) {
    if let Err(error) = outcome.unwrap_or_else(|error| Err(error.into())) {
        eprintln!("a client's connection failed: {error}");
    }
}

async fn serve(port: u16) -> Result {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    println!("listening on {}", listener.local_addr()?);

    let directory = Actor::builder().name("directory").start(Directory::default());
    let closing = watch::Sender::new(false);
    let mut ctrl_c = pin!(tokio::signal::ctrl_c());
    let mut clients = TaskGroup::new();
    let mut served = 0;

    loop {
        let interrupted = async { Event::Interrupted(ctrl_c.as_mut().await) };
        let connected = async { Event::Connected(listener.accept().await) };
        let left = async {
            match clients.join_next().await {
                Some(outcome) => Event::Left(outcome),
                None => std::future::pending().await,
            }
        };
        match interrupted.or(left).or(connected).await {
            Event::Connected(Ok((socket, _))) => {
                served += 1;
                clients.spawn(client::serve(socket, served, directory.clone(), closing.subscribe()));
            }
            Event::Connected(Err(error)) => {
                // Most likely out of open files, which lasts until somebody leaves.
                eprintln!("cannot accept a connection: {error}");
                onstage::sleep(Duration::from_millis(100)).await;
            }
            Event::Left(outcome) => report(outcome),
            Event::Interrupted(signal) => break signal?,
        }
    }

    drop(listener);
    closing.send_replace(true);
    while let Some(outcome) = clients.join_next().await {
        report(outcome);
    }
    println!("closed; clients served: {served}");
    Ok(())
}

fn run() -> Result {
    let port = match std::env::args().nth(1) {
        Some(text) => text.parse().map_err(|_| format!("expected a port, not {text:?}"))?,
        None => DEFAULT_PORT,
    };
    rlimit::increase_nofile_limit(OPEN_FILES)?;

    // tokio's one worker runs no tasks. It only waits for the sockets and wakes ours.
    let reactor = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_io().build()?;
    let system = ActorSystem::builder().tokio(reactor.handle().clone()).build()?;
    system.block_on(system.spawn(serve(port)))??;
    Ok(system.shutdown(Duration::from_secs(5))?)
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("chat: {error}");
            ExitCode::FAILURE
        }
    }
}
