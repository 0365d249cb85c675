//! Producers and consumers around an actor that buffers a few items, and holds producers back when full. Per item.

use std::collections::VecDeque;

use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};
use crate::workload::{Finish, finish_line, triangle};

const PRODUCERS: usize = 40;
const CONSUMERS: usize = 40;
const CAPACITY: usize = 50;

struct Producer<L: Library> {
    id: usize,
    items_left: u64,
    buffer: L::Address<Buffer<L>>,
}

struct Produce;

impl<L: Library> Behaviour for Producer<L> {
    type Message = Produce;

    fn handle(&mut self, _: Produce) {
        if self.items_left > 0 {
            self.buffer.send(Event::Produced { producer: self.id, item: self.items_left });
            self.items_left -= 1;
        }
    }
}

struct Consumer<L: Library> {
    id: usize,
    sum: u64,
    buffer: L::Address<Buffer<L>>,
}

impl<L: Library> Behaviour for Consumer<L> {
    type Message = Option<u64>;

    fn handle(&mut self, item: Option<u64>) {
        if let Some(item) = item {
            self.sum += item;
            self.buffer.send(Event::Consumed { consumer: self.id });
        }
    }

    fn answer(&self) -> u64 {
        self.sum
    }
}

struct Parties<L: Library> {
    producers: Vec<L::Address<Producer<L>>>,
    consumers: Vec<L::Address<Consumer<L>>>,
}

struct Buffer<L: Library> {
    parties: Option<Box<Parties<L>>>,
    items: VecDeque<u64>,
    held_producers: VecDeque<usize>,
    idle_consumers: VecDeque<usize>,
    unconsumed: u64,
    finish: Finish,
}

enum Event<L: Library> {
    Connect(Option<Box<Parties<L>>>),
    Produced { producer: usize, item: u64 },
    Consumed { consumer: usize },
}

impl<L: Library> Behaviour for Buffer<L> {
    type Message = Event<L>;

    fn handle(&mut self, event: Event<L>) {
        match event {
            Event::Connect(parties) => self.parties = parties,
            Event::Produced { producer, item } => {
                self.items.push_back(item);
                self.held_producers.push_back(producer);
            }
            Event::Consumed { consumer } => {
                self.idle_consumers.push_back(consumer);
                self.unconsumed -= 1;
                if self.unconsumed == 0 {
                    self.finish.report(0);
                }
            }
        }
        let Some(parties) = &self.parties else { return };
        if let (Some(&consumer), Some(&item)) = (self.idle_consumers.front(), self.items.front()) {
            self.idle_consumers.pop_front();
            self.items.pop_front();
            parties.consumers[consumer].send(Some(item));
        }
        // Each producer at work may yet bring an item, and there must be room for all of them.
        while self.items.len() + PRODUCERS - self.held_producers.len() < CAPACITY
            && let Some(producer) = self.held_producers.pop_front()
        {
            parties.producers[producer].send(Produce);
        }
    }
}

pub async fn run<L: Library>(size: u64) -> Sample {
    let each = size.div_ceil(PRODUCERS as u64);
    let items = each * PRODUCERS as u64;
    let (finish, results) = finish_line();
    let buffer = L::start(Buffer::<L> {
        parties: None,
        items: VecDeque::new(),
        held_producers: (0..PRODUCERS).collect(),
        idle_consumers: (0..CONSUMERS).collect(),
        unconsumed: items,
        finish,
    });
    let producer = |id| L::start(Producer::<L> { id, items_left: each, buffer: buffer.clone() });
    let consumer = |id| L::start(Consumer::<L> { id, sum: 0, buffer: buffer.clone() });
    let consumers: Vec<_> = (0..CONSUMERS).map(consumer).collect();
    let parties = Parties { producers: (0..PRODUCERS).map(producer).collect(), consumers: consumers.clone() };

    let clock = Clock::start();
    buffer.send(Event::Connect(Some(Box::new(parties))));
    results.sum(1).await;
    let sample = clock.stop(items);

    buffer.call(Event::Connect(None)).await;
    let mut consumed = 0;
    for consumer in consumers {
        consumed += consumer.call(None).await;
    }
    assert_eq!(consumed, PRODUCERS as u64 * triangle(each));
    sample
}
