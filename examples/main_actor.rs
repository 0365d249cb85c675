//! State that is not `Send` lives in an actor on the main thread, and tasks on the pool feed it.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::thread;

use onstage::{Actor, Error, TaskGroup};

/// Shares its rows through an `Rc`, as the widgets of a GUI toolkit do.
struct Table {
    rows: Rc<RefCell<Vec<usize>>>,
}

impl Table {
    fn add(&mut self, range: Range<u32>, primes: usize) {
        assert_eq!(thread::current().name(), Some("main"));
        println!("on the main thread: {primes} primes in {range:?}");
        self.rows.borrow_mut().push(primes);
    }
}

fn is_prime(n: &u32) -> bool {
    *n > 1 && (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor))
}

fn main() -> Result<(), Error> {
    let main_loop = onstage::main_executor();
    let rows = Rc::default();
    let table = Actor::adopt(main_loop.clone(), Table { rows: Rc::clone(&rows) })?;

    let mut searches = TaskGroup::new();
    for start in (0..100_000).step_by(25_000) {
        // The handle is `Send` although the table is not.
        let table = table.clone();
        searches.spawn(async move {
            let range = start..start + 25_000;
            let primes = range.clone().filter(is_prime).count();
            table.call(move |table| table.add(range, primes)).await
        });
    }

    // The table's messages run only while the main thread drives its loop.
    main_loop.run_until(async {
        while let Some(search) = searches.join_next().await {
            search??;
        }
        Ok::<_, Error>(())
    })?;

    let total: usize = rows.borrow().iter().sum();
    println!("{total} primes below 100000");
    assert_eq!(total, 9_592);
    Ok(())
}
