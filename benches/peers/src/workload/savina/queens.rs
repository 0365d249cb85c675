//! Counts the ways to place ten queens: a master deals partial boards out to solvers. Per search.

use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};
use crate::workload::{Finish, finish_line};

const SIDE: u32 = 10;
const SOLUTIONS: u64 = 724;
const SOLVERS: u64 = 20;
/// A board with fewer queens is split and goes back to the master. The rest are solved on the spot.
const SPLIT_BELOW: u32 = 4;

/// The squares of the next row that are attacked from each direction.
#[derive(Clone, Copy, Default)]
struct Board {
    columns: u16,
    left: u16,
    right: u16,
}

impl Board {
    fn queens(self) -> u32 {
        self.columns.count_ones()
    }

    fn moves(self) -> impl Iterator<Item = Self> {
        let Self { columns, left, right } = self;
        let mut free = !(columns | left | right) & ((1 << SIDE) - 1);
        std::iter::from_fn(move || {
            let queen = free & free.wrapping_neg();
            free ^= queen;
            (queen != 0).then_some(Self {
                columns: columns | queen,
                left: (left | queen) << 1,
                right: (right | queen) >> 1,
            })
        })
    }

    fn solutions(self) -> u64 {
        if self.queens() == SIDE { 1 } else { self.moves().map(Self::solutions).sum() }
    }
}

struct Solver<L: Library>(L::Address<Master<L>>);

impl<L: Library> Behaviour for Solver<L> {
    type Message = Board;

    fn handle(&mut self, board: Board) {
        if board.queens() < SPLIT_BELOW {
            board.moves().for_each(|next| self.0.send(Progress::Open(next)));
            self.0.send(Progress::Closed { solutions: 0 });
        } else {
            self.0.send(Progress::Closed { solutions: board.solutions() });
        }
    }
}

struct Master<L: Library> {
    solvers: Vec<L::Address<Solver<L>>>,
    dealt: usize,
    open: u64,
    solutions: u64,
    finish: Finish,
}

enum Progress<L: Library> {
    Hire(Vec<L::Address<Solver<L>>>),
    Open(Board),
    Closed { solutions: u64 },
}

impl<L: Library> Behaviour for Master<L> {
    type Message = Progress<L>;

    fn handle(&mut self, progress: Progress<L>) {
        match progress {
            Progress::Hire(solvers) => self.solvers = solvers,
            Progress::Open(board) => {
                self.open += 1;
                self.dealt += 1;
                self.solvers[self.dealt % SOLVERS as usize].send(board);
            }
            Progress::Closed { solutions } => {
                self.solutions += solutions;
                self.open -= 1;
                if self.open == 0 {
                    self.finish.report(std::mem::take(&mut self.solutions));
                }
            }
        }
    }
}

pub async fn run<L: Library>(searches: u64) -> Sample {
    let (finish, results) = finish_line();
    let master = L::start(Master::<L> { solvers: Vec::new(), dealt: 0, open: 0, solutions: 0, finish });
    let solvers = (0..SOLVERS).map(|group| L::start_in(group, Solver::<L>(master.clone()))).collect();
    master.call(Progress::Hire(solvers)).await;

    let clock = Clock::start();
    for _ in 0..searches {
        master.send(Progress::Open(Board::default()));
        assert_eq!(results.sum(1).await, SOLUTIONS);
    }
    let sample = clock.stop(searches);

    master.call(Progress::Hire(Vec::new())).await;
    sample
}
