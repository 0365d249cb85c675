//! Loom models, which run the real code under the schedules that have a few preemptions:
//!
//! ```text
//! RUSTFLAGS="--cfg onstage_loom" cargo test --lib models
//! ```
//!
//! `LOOM_MAX_PREEMPTIONS` overrides each model's own bound. `.ci/mutations` checks that the models can fail.
//!
//! Loom sees only what goes through `crate::sync`. To it, a step of `Arc`, `OnceLock`, `async-task` or crossbeam is
//! indivisible and orders nothing. The pool's models are in `pool::models`.

mod harness;
mod lifetime;
mod mailbox;
mod primitives;
mod room;
mod run_loop;
mod stopping;
mod tasks;

pub(crate) use harness::{check, head_start};
