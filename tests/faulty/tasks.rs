//! Tasks that prefer a faulty executor, and come back to it after each kind of wake.

use std::sync::Arc;
use std::time::Duration;

use onstage::{Actor, Error, TaskGroup, block_on, sleep, spawn, spawn_on, with_executor_preference, yield_now};

use crate::executors::{Fault, Faulty};
use crate::support::{DropCounter, Exclusion, with_pool};
use crate::verdict::Verdict;

const CHILDREN: u32 = 4;
const TOTAL: u32 = CHILDREN * (CHILDREN + 1) / 2;

pub fn check(fault: Fault) {
    for executor in [Faulty::new(fault), Faulty::dormant(fault)] {
        with_pool(2, move |_| {
            let (futures, polls) = (DropCounter::new(), [Exclusion::new(), Exclusion::new()]);
            let task = |polls: &Exclusion| sum_of_children(executor.clone(), polls.clone(), futures.clone());
            let direct = spawn_on(executor.clone(), task(&polls[0]));
            let nested = spawn(with_executor_preference(executor.clone(), task(&polls[1])));

            for result in [block_on(direct), block_on(nested).expect("the parent never uses the faulty executor")] {
                let error = result.and_then(|sum| sum).map(|sum| assert_eq!(sum, TOTAL)).err();
                Verdict::for_send_values(fault).assert_allows(error.as_slice());
            }
            futures.wait_for_all();
            polls.iter().for_each(Exclusion::assert_kept);
        });
    }
}

fn sum_of_children(
    executor: Arc<Faulty>,
    polls: Exclusion,
    futures: DropCounter,
) -> impl Future<Output = Result<u32, Error>> + Send {
    let counted = futures.token();
    let mut body = Box::pin(async move {
        let _counted = counted;
        executor.arm();
        let mut group = TaskGroup::new();
        for number in 1..=CHILDREN {
            let counted = futures.token();
            group.spawn(async move {
                let _counted = counted;
                yield_now().await;
                sleep(Duration::from_micros(1)).await;
                Actor::new(number).call(|number| *number).await
            });
        }
        yield_now().await;
        let mut sum = 0;
        while let Some(child) = group.join_next().await {
            sum += child??;
        }
        Ok(sum)
    });
    // Its children wake it from several threads at once.
    std::future::poll_fn(move |context| polls.inside(|| body.as_mut().poll(context)))
}
