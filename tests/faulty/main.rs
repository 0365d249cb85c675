//! Every faulty executor against every kind of actor, and against tasks. Each ends in the right result or in an error
//! that says what went wrong.
//!
//! A `!Send` value that cannot get back to its thread is leaked by design. Such tests have "leak" in their names.

#[path = "../support/mod.rs"]
mod support;

mod actors;
mod executors;
mod intrusions;
mod tasks;
mod traffic;
mod verdict;

macro_rules! against_everything {
    ($($name:ident = $fault:ident,)+) => {$(
        mod $name {
            use crate::actors::{self, Subject};
            use crate::executors::Fault;

            against_everything!(@actors $fault:
                actor_with_send_state = SendState,
                supervised_actor = Supervised,
                bounded_actor = Bounded,
                actor_on_a_serial_queue_over_it = OnSerialQueue,
                default_actor_whose_sender_prefers_it = Preferred,
                default_actor_with_it_as_global_executor = Global,
                local_actor_may_leak = Local,
                supervised_local_actor_may_leak = SupervisedLocal,
                adopted_actor_may_leak = Adopted,
            );

            #[test]
            fn tasks() {
                crate::tasks::check(Fault::$fault);
            }
        }
    )+};
    (@actors $fault:ident: $($name:ident = $subject:ident,)+) => {$(
        #[test]
        fn $name() {
            actors::check(Fault::$fault, Subject::$subject);
        }
    )+};
}

against_everything! {
    two_at_once = TwoAtOnce,
    wrong_thread = WrongThread,
    runs_in_enqueue = RunsInEnqueue,
    runs_in_enqueue_under_lock = RunsInEnqueueUnderLock,
    reverses = Reverses,
    drops_jobs = DropsJobs,
    panics_in_enqueue = PanicsInEnqueue,
    panics_before_work = PanicsBeforeWork,
    panics_after_work = PanicsAfterWork,
    skips_work = SkipsWork,
    forgets_work = ForgetsWork,
    lies_about_isolation = LiesAboutIsolation,
}
