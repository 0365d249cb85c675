//! Random programs, checked against simple models.
//!
//! The seed is fixed, so every run tries the same programs. To try others, or more of them:
//! `PROPTEST_RNG_SEED=7 PROPTEST_CASES=100000 cargo test --release --test model`.

#[path = "../support/mod.rs"]
mod support;

mod interpreter;
mod ledger;
mod program;
mod stepwise;
mod world;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use support::watchdog;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        // In milliseconds. Each step of shrinking a program that hangs waits for the watchdog.
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    }
}

/// Panics without running the panic hook, which would bury a real failure under thousands of messages.
fn fail_on_purpose() -> ! {
    std::panic::resume_unwind(Box::new("on purpose"))
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn racing_senders_keep_order_exclusion_placement_and_the_books(program in program::programs()) {
        watchdog(move || interpreter::run(&program));
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn a_mailbox_run_step_by_step_does_exactly_what_a_queue_would(script in stepwise::scripts()) {
        watchdog(move || stepwise::run(&script));
    }
}
