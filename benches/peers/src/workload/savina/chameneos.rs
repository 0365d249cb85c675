//! Creatures meet in pairs at a mall, and each takes the colour that neither had. Per meeting.

use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};
use crate::workload::{Finish, finish_line};

const CREATURES: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Colour {
    Red,
    Yellow,
    Blue,
}

const COLOURS: [Colour; 3] = [Colour::Red, Colour::Yellow, Colour::Blue];

impl Colour {
    fn complement(self, other: Self) -> Self {
        if self == other { self } else { COLOURS.into_iter().find(|&third| third != self && third != other).unwrap() }
    }
}

struct Creature<L: Library> {
    id: usize,
    colour: Colour,
    meetings: u64,
    mall: L::Address<Mall<L>>,
    finish: Finish,
}

enum News {
    Open,
    Met(Colour),
    Closed,
}

impl<L: Library> Behaviour for Creature<L> {
    type Message = News;

    fn handle(&mut self, news: News) {
        match news {
            News::Open => {}
            News::Met(other) => {
                self.colour = self.colour.complement(other);
                self.meetings += 1;
            }
            News::Closed => return self.finish.report(self.meetings),
        }
        self.mall.send(Visit::Arrive(self.id, self.colour));
    }
}

struct Mall<L: Library> {
    creatures: Vec<L::Address<Creature<L>>>,
    waiting: Option<(usize, Colour)>,
    meetings_left: u64,
}

enum Visit<L: Library> {
    Invite(Vec<L::Address<Creature<L>>>),
    Arrive(usize, Colour),
}

impl<L: Library> Behaviour for Mall<L> {
    type Message = Visit<L>;

    fn handle(&mut self, visit: Visit<L>) {
        match visit {
            Visit::Invite(creatures) => {
                self.creatures = creatures;
                self.creatures.iter().for_each(|creature| creature.send(News::Open));
            }
            Visit::Arrive(id, _) if self.meetings_left == 0 => self.creatures[id].send(News::Closed),
            Visit::Arrive(id, colour) => match self.waiting.take() {
                None => self.waiting = Some((id, colour)),
                Some((other, other_colour)) => {
                    self.meetings_left -= 1;
                    self.creatures[other].send(News::Met(colour));
                    self.creatures[id].send(News::Met(other_colour));
                }
            },
        }
    }
}

pub async fn run<L: Library>(meetings: u64) -> Sample {
    let (finish, results) = finish_line();
    let mall = L::start(Mall::<L> { creatures: Vec::new(), waiting: None, meetings_left: meetings });
    let creature = |id| {
        let colour = COLOURS[id % COLOURS.len()];
        L::start(Creature::<L> { id, colour, meetings: 0, mall: mall.clone(), finish: finish.clone() })
    };
    let creatures = (0..CREATURES).map(creature).collect();

    let clock = Clock::start();
    mall.send(Visit::Invite(creatures));
    assert_eq!(results.sum(CREATURES as u64).await, 2 * meetings);
    let sample = clock.stop(meetings);

    mall.call(Visit::Invite(Vec::new())).await;
    sample
}
