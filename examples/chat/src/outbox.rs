//! The lines on their way to one client. Adding one never waits, so a slow client cannot hold up its room.

use std::io;
use std::sync::Arc;

use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::{Notify, mpsc};

/// How many lines a client may fall behind, beyond what its socket holds. A room's members share each line's memory.
const MAX_BACKLOG: usize = 4096;

#[derive(Clone)]
pub struct Outbox {
    lines: mpsc::Sender<Arc<str>>,
    overflow: Arc<Notify>,
}

impl Outbox {
    /// Also returns the future that writes the lines to `socket`.
    pub fn new(socket: OwnedWriteHalf) -> (Self, impl Future<Output = io::Result<()>>) {
        let (lines, backlog) = mpsc::channel(MAX_BACKLOG);
        (Self { lines, overflow: Arc::default() }, deliver(backlog, socket))
    }

    pub fn push(&self, line: Arc<str>) {
        if let Err(mpsc::error::TrySendError::Full(_)) = self.lines.try_send(line) {
            self.overflow.notify_one();
        }
    }

    /// Ready once a line has found no room.
    pub async fn overflowed(&self) {
        self.overflow.notified().await;
    }
}

async fn deliver(mut backlog: mpsc::Receiver<Arc<str>>, socket: OwnedWriteHalf) -> io::Result<()> {
    let mut socket = BufWriter::new(socket);
    let mut batch = Vec::new();
    while backlog.recv_many(&mut batch, MAX_BACKLOG).await > 0 {
        for line in batch.drain(..) {
            socket.write_all(line.as_bytes()).await?;
            socket.write_all(b"\n").await?;
        }
        socket.flush().await?;
        onstage::yield_now().await;
    }
    Ok(())
}
