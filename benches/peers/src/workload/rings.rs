//! Tokens passed around rings of actors. A ring of two is ping-pong.

use super::{Finish, finish_line};
use crate::library::{Address, Behaviour, Kind, Library};
use crate::sample::{Clock, Sample};

struct Link<L: Library> {
    next: Option<L::Address<Self>>,
    kind: Kind,
    passed: u64,
    finish: Finish,
}

enum Ring<L: Library> {
    Token { hops_left: u64 },
    Connect(Option<L::Address<Link<L>>>),
}

impl<L: Library> Behaviour for Link<L> {
    type Message = Ring<L>;

    fn handle(&mut self, message: Ring<L>) {
        match message {
            Ring::Token { hops_left: 0 } => self.finish.report(0),
            Ring::Token { hops_left } => {
                self.passed += 1;
                self.next.as_ref().unwrap().send_as(self.kind, Ring::Token { hops_left: hops_left - 1 });
            }
            Ring::Connect(next) => self.next = next,
        }
    }

    fn answer(&self) -> u64 {
        self.passed
    }
}

/// One token in each of `rings` rings of `actors` actors, for `size` hops in all.
pub async fn pass_tokens<L: Library>(rings: u64, actors: u64, kind: Kind, size: u64) -> Sample {
    let (rings, actors) = (rings.min(size), actors.min(size));
    let hops = size / rings;
    let (finish, results) = finish_line();
    let mut all = Vec::new();
    for group in 0..rings {
        let link = |_| L::start_in(group, Link::<L> { next: None, kind, passed: 0, finish: finish.clone() });
        let ring: Vec<_> = (0..actors).map(link).collect();
        for (index, link) in ring.iter().enumerate() {
            link.call(Ring::Connect(Some(ring[(index + 1) % ring.len()].clone()))).await;
        }
        all.push(ring);
    }

    let clock = Clock::start();
    for ring in &all {
        ring[0].send(Ring::Token { hops_left: hops });
    }
    results.sum(rings).await;
    let sample = clock.stop(rings * hops);

    for ring in all {
        let mut passed = 0;
        for link in ring {
            passed += link.call(Ring::Connect(None)).await;
        }
        assert_eq!(passed, hops);
    }
    sample
}
