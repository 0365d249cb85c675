//! Programs with real logic, after the Savina suite of actor benchmarks (Imam and Sarkar, 2014).

mod banking;
mod bounded_buffer;
mod chameneos;
mod philosophers;
mod queens;

use crate::library::Library;
use crate::sample::Sample;

#[derive(Clone, Copy)]
pub enum Savina {
    Banking,
    BoundedBuffer,
    Chameneos,
    Philosophers,
    Queens,
}

impl Savina {
    pub fn run<L: Library>(self, size: u64) -> Sample {
        match self {
            Self::Banking => L::run(banking::run::<L>(size)),
            Self::BoundedBuffer => L::run(bounded_buffer::run::<L>(size)),
            Self::Chameneos => L::run(chameneos::run::<L>(size)),
            Self::Philosophers => L::run(philosophers::run::<L>(size)),
            Self::Queens => L::run(queens::run::<L>(size)),
        }
    }
}
