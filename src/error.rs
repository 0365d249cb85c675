use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// Why something failed. The message names the actor or executor, and the cause.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: Cow<'static, str>,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The actor has ended or is stopping, or its system was shut down.
    Stopped,
    /// A bounded mailbox has no room.
    Full,
    /// A handler or a task panicked. The message has the panic's text.
    Panicked,
    /// The task was cancelled.
    Cancelled,
    /// A timeout, or a shutdown's grace period, ran out.
    TimedOut,
    /// An executor dropped a job without running it.
    ExecutorGone,
    /// An executor broke its contract, and the work could not go on safely.
    ExecutorMisbehaved,
    /// The caller may not touch the actor's state here and now.
    NotIsolated,
    /// The wait could never end.
    Deadlock,
    /// A setting, or a combination of them, cannot work.
    InvalidConfig,
    /// The operating system refused something, or a supervised actor's state could not be made.
    Io,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self(Arc::new(Details { kind, message: message.into() }))
    }

    /// The class of this error, to match on.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error").field("kind", &self.0.kind).field("message", &self.0.message).finish()
    }
}

impl std::error::Error for Error {}
