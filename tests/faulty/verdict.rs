//! What each fault is allowed to cost.

use onstage::{Error, ErrorKind};

use crate::executors::{Fault, LABEL};

pub const ACTOR_NAME: &str = "subject";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeds,
    Fails(ErrorKind),
    /// It depends on a race, such as which thread takes which job.
    MayFail(ErrorKind),
}

impl Verdict {
    /// The library makes up for anything but work that never runs.
    pub fn for_send_values(fault: Fault) -> Self {
        use Fault::*;
        match fault {
            TwoAtOnce | WrongThread | RunsInEnqueue | RunsInEnqueueUnderLock | Reverses | LiesAboutIsolation => {
                Verdict::Succeeds
            }
            DropsJobs | PanicsInEnqueue | PanicsBeforeWork | SkipsWork | ForgetsWork => {
                Verdict::Fails(ErrorKind::ExecutorGone)
            }
            PanicsAfterWork => Verdict::MayFail(ErrorKind::ExecutorGone),
        }
    }

    /// These also need every job on one thread.
    pub fn for_thread_bound_values(fault: Fault) -> Self {
        use Fault::*;
        match fault {
            WrongThread => Verdict::Fails(ErrorKind::ExecutorMisbehaved),
            TwoAtOnce | RunsInEnqueue | RunsInEnqueueUnderLock => Verdict::MayFail(ErrorKind::ExecutorMisbehaved),
            _ => Self::for_send_values(fault),
        }
    }

    /// For work that might get by without another job.
    pub fn at_worst(self) -> Self {
        if let Verdict::Fails(kind) = self { Verdict::MayFail(kind) } else { self }
    }

    #[track_caller]
    pub fn assert_allows(self, errors: &[Error]) {
        match self {
            Verdict::Succeeds => assert!(errors.is_empty(), "nothing should have failed: {errors:?}"),
            Verdict::Fails(_) if errors.is_empty() => panic!("the fault went unnoticed"),
            Verdict::Fails(kind) | Verdict::MayFail(kind) => errors.iter().for_each(|error| {
                let text = error.to_string();
                assert_eq!(error.kind(), kind, "{text}");
                assert!(text.contains(LABEL) || text.contains(ACTOR_NAME), "the error names nobody: {text}");
            }),
        }
    }
}
