//! Reads a client's lines, in bounded memory whatever it sends.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::tcp::OwnedReadHalf;

/// In bytes, without the newline.
pub const MAX_LINE: usize = 1024;

pub enum Line {
    Text(String),
    TooLong,
    End,
}

pub struct Lines(BufReader<OwnedReadHalf>);

impl Lines {
    pub fn new(socket: OwnedReadHalf) -> Self {
        Self(BufReader::new(socket))
    }

    pub async fn next(&mut self) -> io::Result<Line> {
        let mut piece = self.next_piece().await?;
        if piece.is_empty() {
            return Ok(Line::End);
        }
        if !is_cut_short(&piece) {
            // Control characters would let one client drive another's terminal.
            return Ok(Line::Text(String::from_utf8_lossy(&piece).replace(char::is_control, "").trim().into()));
        }
        while is_cut_short(&piece) {
            piece = self.next_piece().await?;
        }
        Ok(Line::TooLong)
    }

    async fn next_piece(&mut self) -> io::Result<Vec<u8>> {
        // Outside tokio's own tasks, a socket that is always ready never makes its reader yield.
        onstage::yield_now().await;
        let mut piece = Vec::new();
        (&mut self.0).take(MAX_LINE as u64 + 1).read_until(b'\n', &mut piece).await?;
        Ok(piece)
    }
}

fn is_cut_short(piece: &[u8]) -> bool {
    piece.len() > MAX_LINE && !piece.ends_with(b"\n")
}
