//! Dining philosophers, with a waiter who hands out both forks or neither. Per meal.

use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};
use crate::workload::{Finish, finish_line};

const SEATS: usize = 20;

struct Philosopher<L: Library> {
    seat: usize,
    meals: u64,
    appetite: u64,
    waiter: L::Address<Waiter<L>>,
    finish: Finish,
}

struct Forks;

impl<L: Library> Behaviour for Philosopher<L> {
    type Message = Forks;

    fn handle(&mut self, _: Forks) {
        self.meals += 1;
        self.waiter.send(Request::Done(self.seat));
        if self.meals < self.appetite {
            self.waiter.send(Request::Hungry(self.seat));
        } else {
            self.finish.report(self.meals);
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Thinking,
    Hungry,
    Eating,
}

struct Waiter<L: Library> {
    guests: Vec<L::Address<Philosopher<L>>>,
    states: [State; SEATS],
    cleared: u64,
}

enum Request<L: Library> {
    Seat(Vec<L::Address<Philosopher<L>>>),
    Hungry(usize),
    Done(usize),
}

fn neighbours(seat: usize) -> [usize; 2] {
    [(seat + SEATS - 1) % SEATS, (seat + 1) % SEATS]
}

impl<L: Library> Waiter<L> {
    fn offer_forks(&mut self, seat: usize) {
        if self.states[seat] == State::Hungry && neighbours(seat).iter().all(|&n| self.states[n] != State::Eating) {
            self.states[seat] = State::Eating;
            self.guests[seat].send(Forks);
        }
    }
}

impl<L: Library> Behaviour for Waiter<L> {
    type Message = Request<L>;

    fn handle(&mut self, request: Request<L>) {
        match request {
            Request::Seat(guests) => self.guests = guests,
            Request::Hungry(seat) => {
                assert_eq!(self.states[seat], State::Thinking, "a philosopher's messages are out of order");
                self.states[seat] = State::Hungry;
                self.offer_forks(seat);
            }
            Request::Done(seat) => {
                self.cleared += 1;
                self.states[seat] = State::Thinking;
                neighbours(seat).into_iter().for_each(|neighbour| self.offer_forks(neighbour));
            }
        }
    }

    fn answer(&self) -> u64 {
        self.cleared
    }
}

pub async fn run<L: Library>(size: u64) -> Sample {
    let appetite = size.div_ceil(SEATS as u64);
    let (finish, results) = finish_line();
    let waiter = L::start(Waiter::<L> { guests: Vec::new(), states: [State::Thinking; SEATS], cleared: 0 });
    let guest =
        |seat| L::start(Philosopher::<L> { seat, meals: 0, appetite, waiter: waiter.clone(), finish: finish.clone() });
    waiter.call(Request::Seat((0..SEATS).map(guest).collect())).await;

    let clock = Clock::start();
    (0..SEATS).for_each(|seat| waiter.send(Request::Hungry(seat)));
    let meals = results.sum(SEATS as u64).await;
    let sample = clock.stop(meals);

    assert_eq!(waiter.call(Request::Seat(Vec::new())).await, appetite * SEATS as u64);
    sample
}
