//! When to use `send`, `send_lazy` and `send_tail`. All three put the message in the mailbox at once. They differ in
//! when an idle receiver gets to run, which a pool of one worker makes easy to see.

use std::sync::mpsc;

use onstage::{Actor, ActorSystem, Error};

#[derive(Clone, Copy, Debug)]
enum Kind {
    /// Any worker may take the receiver. The default, and the only choice if the sender goes on to work or block.
    Common,
    /// The receiver waits for the end of the sender's turn, and nobody is woken. For a stage of a pipeline: the sender
    /// empties its mailbox, and the receiver then takes the whole batch from a warm cache.
    Lazy,
    /// The receiver runs right after this handler, ahead of all that waits. For a handler's last act, when the latency
    /// of this one request matters most.
    Tail,
}

/// Gives a parser two requests, each of which it passes on to a store, and returns the order of the four steps.
fn order_of_steps(kind: Kind) -> Result<Vec<String>, Error> {
    let (log, steps) = mpsc::channel();
    let parser = Actor::new(log.clone());
    let store = Actor::new(log);

    // Sent from the only worker, so that both requests are waiting when the parser starts.
    onstage::block_on(onstage::spawn(async move {
        (1..=2).try_for_each(|request| {
            let store = store.clone();
            parser.send(move |log| {
                log.send(format!("parse {request}")).unwrap();
                let save = move |log: &mut mpsc::Sender<_>| log.send(format!("store {request}")).unwrap();
                let sent = match kind {
                    Kind::Common => store.send(save),
                    Kind::Lazy => store.send_lazy(save),
                    Kind::Tail => store.send_tail(save),
                };
                sent.expect("the store is running");
            })
        })
    }))??;

    // The channel closes once both actors have ended.
    Ok(steps.into_iter().collect())
}

fn main() -> Result<(), Error> {
    let system = ActorSystem::builder().workers(1).build()?;
    for kind in [Kind::Common, Kind::Lazy, Kind::Tail] {
        let before = system.stats();
        let steps = system.enter(|| order_of_steps(kind))?;
        let after = system.stats();
        println!("{kind:?}: {}", steps.join(", "));
        println!(
            "  hand-offs that skipped the queue: {} lazy, {} tail",
            after.lazy_handoffs - before.lazy_handoffs,
            after.tail_handoffs - before.tail_handoffs,
        );
    }
    Ok(())
}
