//! The actors: one for each room, and a directory that finds them by name.

use std::collections::HashMap;
use std::sync::Arc;

use onstage::{Actor, WeakActor};

use crate::outbox::Outbox;

/// How many messages may wait for a room before their senders have to.
const MAILBOX: usize = 64;

pub type ClientId = u64;

/// Holds the rooms weakly, so a room ends when its last member lets go of it.
#[derive(Default)]
pub struct Directory {
    rooms: HashMap<String, WeakActor<Room>>,
}

impl Directory {
    pub fn find_or_open(&mut self, name: String) -> Actor<Room> {
        if let Some(room) = self.rooms.get(&name).and_then(WeakActor::upgrade) {
            return room;
        }
        // Sweeping only when the map is about to grow keeps the cost of opening a room constant on average.
        if self.rooms.len() == self.rooms.capacity() {
            self.rooms.retain(|_, room| room.upgrade().is_some());
        }
        let state = Room { name: name.clone(), members: HashMap::new() };
        let room = Actor::builder().name(format!("room {name}")).capacity(MAILBOX).start(state);
        self.rooms.insert(name, room.downgrade());
        room
    }
}

struct Member {
    name: Arc<str>,
    outbox: Outbox,
}

pub struct Room {
    name: String,
    members: HashMap<ClientId, Member>,
}

impl Room {
    pub fn join(&mut self, id: ClientId, name: Arc<str>, outbox: Outbox) {
        let notice = format!("* {name} joined {}", self.name);
        self.members.insert(id, Member { name, outbox });
        self.broadcast(notice);
    }

    pub fn leave(&mut self, id: ClientId, how: &str) {
        if let Some(member) = self.members.remove(&id) {
            self.broadcast(format!("* {} {how}", member.name));
        }
    }

    pub fn broadcast(&self, line: String) {
        let line = Arc::<str>::from(line);
        for member in self.members.values() {
            member.outbox.push(line.clone());
        }
    }
}
