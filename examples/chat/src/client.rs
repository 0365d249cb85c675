//! One connection, from the greeting to the goodbye.

use std::sync::Arc;
use std::time::Duration;

use futures_lite::FutureExt;
use onstage::{Actor, TaskGroup};
use tokio::net::TcpStream;
use tokio::sync::watch;

use crate::Result;
use crate::lines::{Line, Lines, MAX_LINE};
use crate::outbox::Outbox;
use crate::room::{ClientId, Directory, Room};

/// How long a client that is leaving may take to read its last lines.
const FLUSH_TIME: Duration = Duration::from_secs(2);

enum Ending {
    HungUp(Result),
    TooSlow,
    ServerClosing,
}

struct Client {
    id: ClientId,
    outbox: Outbox,
    directory: Actor<Directory>,
    room: Option<Actor<Room>>,
}

pub async fn serve(
    socket: TcpStream,
    id: ClientId,
    directory: Actor<Directory>,
    mut closing: watch::Receiver<bool>,
) -> Result {
    socket.set_nodelay(true)?;
    let (input, output) = socket.into_split();
    let (outbox, delivery) = Outbox::new(output);
    // In a group, so that it is cancelled however this function ends.
    let mut writer = TaskGroup::from_iter([delivery]);

    let mut client = Client { id, outbox: outbox.clone(), directory, room: None };
    let server_closing = async {
        let _ = closing.wait_for(|&closing| closing).await;
        Ending::ServerClosing
    };
    let too_slow = async {
        outbox.overflowed().await;
        Ending::TooSlow
    };
    let hung_up = async { Ending::HungUp(client.converse(Lines::new(input)).await) };
    let ending = server_closing.or(too_slow).or(hung_up).await;

    client.leave(if matches!(ending, Ending::TooSlow) { "was dropped for not reading" } else { "left" }).await?;
    match ending {
        Ending::HungUp(outcome) => outcome?,
        Ending::TooSlow => return Ok(()),
        Ending::ServerClosing => outbox.push("* the server is closing".into()),
    }
    // The writer ends once every handle to the outbox is gone and the last line is out.
    drop((client, outbox));
    let _ = onstage::timeout(FLUSH_TIME, writer.join_next()).await;
    Ok(())
}

impl Client {
    async fn converse(&mut self, mut lines: Lines) -> Result {
        self.outbox.push("* what is your name?".into());
        let Some(name) = self.next_line(&mut lines).await? else { return Ok(()) };
        let name = Arc::from(name);
        self.outbox.push("* type to talk, or /join ROOM".into());
        let mut room = self.join("lobby".into(), &name).await?;

        while let Some(line) = self.next_line(&mut lines).await? {
            if let Some(room_name) = line.strip_prefix("/join ") {
                room = self.join(room_name.trim().into(), &name).await?;
            } else if line.starts_with('/') {
                self.outbox.push("* the only command is /join ROOM".into());
            } else {
                // While the room's mailbox is full this socket is not read, so TCP holds the sender back.
                let message = format!("{name}: {line}");
                // Lazy, because this task is about to yield: the room can run here, and nobody needs waking.
                room.reserve().await?.send_lazy(|room| room.broadcast(message))?;
            }
        }
        Ok(())
    }

    async fn next_line(&self, lines: &mut Lines) -> Result<Option<String>> {
        loop {
            match lines.next().await? {
                Line::Text(text) if text.is_empty() => {}
                Line::Text(text) => return Ok(Some(text)),
                Line::TooLong => self.outbox.push(format!("* ignored a line of more than {MAX_LINE} bytes").into()),
                Line::End => return Ok(None),
            }
        }
    }

    async fn join(&mut self, room_name: String, name: &Arc<str>) -> Result<Actor<Room>> {
        self.leave("left").await?;
        let room = self.directory.call(|directory| directory.find_or_open(room_name)).await?;
        // Noted first: this future may be dropped at the next await, and the room must still be left.
        self.room = Some(room.clone());
        let (id, name, outbox) = (self.id, name.clone(), self.outbox.clone());
        room.call(move |room| room.join(id, name, outbox)).await?;
        Ok(room)
    }

    async fn leave(&mut self, how: &'static str) -> Result {
        if let Some(room) = &self.room {
            let id = self.id;
            room.call(move |room| room.leave(id, how)).await?;
        }
        self.room = None;
        Ok(())
    }
}
