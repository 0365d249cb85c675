//! Actors that share a serial executor never run at once, keep a sender's order between them, and can reach each
//! other's state without a message.

use onstage::{Actor, Error, ErrorKind, SerialQueue};

fn main() -> Result<(), Error> {
    let shop = SerialQueue::new();
    let shelf = Actor::builder().name("shelf").executor(shop.clone()).start(Vec::new());
    let basket = Actor::on(shop, Vec::new());

    for item in ["tea", "milk", "bread"] {
        shelf.send(move |shelf| shelf.push(item))?;

        // This runs after the send above, though it goes to another actor. It changes both in one step, so nobody
        // can find the item in both places, or in neither.
        let shelf = shelf.clone();
        basket.send(move |basket| {
            let taken = shelf.assume_isolated(Vec::pop).expect("the shelf shares the basket's executor");
            basket.extend(taken);
        })?;
    }

    let bought = basket.call_blocking(std::mem::take)?;
    println!("in the basket: {bought:?}");
    assert_eq!(bought, ["tea", "milk", "bread"]);

    let refusal = shelf.assume_isolated(Vec::pop).expect_err("the main thread is not on that executor");
    println!("from outside: {refusal}");
    assert_eq!(refusal.kind(), ErrorKind::NotIsolated);
    Ok(())
}
