//! Skynet: a tree of short-lived actors that sums the numbers of its leaves.

use super::{Finish, finish_line, triangle};
use crate::library::{Address, Behaviour, Library};
use crate::sample::{Clock, Sample};

const CHILDREN: u64 = 10;

/// Where the user places actors, subtrees of this many leaves are spread over the threads.
const GROUP: u64 = 1000;

struct Node<L: Library> {
    parent: Parent<L>,
    sum: u64,
    awaited: u64,
}

enum Parent<L: Library> {
    Node(L::Address<Node<L>>),
    Driver(Finish),
}

enum Tree<L: Library> {
    Grow { me: L::Address<Node<L>>, first: u64, leaves: u64 },
    Sum(u64),
}

impl<L: Library> Node<L> {
    fn plant(parent: Parent<L>, first: u64, leaves: u64) {
        let node = Self { parent, sum: 0, awaited: CHILDREN };
        let node = if leaves >= GROUP { L::start_in(first / leaves, node) } else { L::start(node) };
        node.send(Tree::Grow { me: node.clone(), first, leaves });
    }

    fn report(&self, sum: u64) {
        match &self.parent {
            Parent::Node(parent) => parent.send(Tree::Sum(sum)),
            Parent::Driver(finish) => finish.report(sum),
        }
    }
}

impl<L: Library> Behaviour for Node<L> {
    type Message = Tree<L>;

    fn handle(&mut self, message: Tree<L>) {
        match message {
            Tree::Grow { first, leaves: 1, .. } => self.report(first),
            Tree::Grow { me, first, leaves } => {
                let each = leaves / CHILDREN;
                (0..CHILDREN).for_each(|child| Self::plant(Parent::Node(me.clone()), first + child * each, each));
            }
            Tree::Sum(sum) => {
                self.sum += sum;
                self.awaited -= 1;
                if self.awaited == 0 {
                    self.report(self.sum);
                }
            }
        }
    }
}

/// Per actor, whose start and end are the workload. `leaves` is a power of ten.
pub async fn skynet<L: Library>(leaves: u64) -> Sample {
    let (finish, results) = finish_line();
    let clock = Clock::start();
    Node::<L>::plant(Parent::Driver(finish), 1, leaves);
    assert_eq!(results.sum(1).await, triangle(leaves));
    clock.stop((leaves * CHILDREN - 1) / (CHILDREN - 1))
}
