//! Spans for handlers and polls. Without the `tracing` feature a span is nothing at all.

#[cfg(not(feature = "tracing"))]
pub(crate) use disabled::Span;
#[cfg(feature = "tracing")]
pub(crate) use enabled::Span;

use std::sync::Arc;

use crate::cell::{Admission, Cell};
use crate::schedule::{Kind, Route};
use crate::task::Meta;

#[cfg(not(feature = "tracing"))]
mod disabled {
    use super::*;

    pub(crate) struct Span;

    impl Span {
        #[inline(always)]
        pub(crate) fn none() -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn current() -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn handler(_: &Cell, _: Option<&Arc<Route>>, _: Kind, _: Admission) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn in_place(_: &Cell) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn poll(&self, _: &Meta) -> Self {
            Self
        }

        #[inline(always)]
        pub(crate) fn in_scope<R>(&self, f: impl FnOnce() -> R) -> R {
            f()
        }
    }
}

#[cfg(feature = "tracing")]
mod enabled {
    use tracing::{Level, trace_span};

    use super::*;
    use crate::schedule::{context, resolve};
    use crate::unwind::{catch, contain, discard};

    /// Boxed, so that a message grows by only one word while nobody listens. A subscriber's panics stay in here.
    pub(crate) struct Span(Option<Box<tracing::Span>>);

    impl Span {
        pub(crate) fn none() -> Self {
            Self(None)
        }

        #[inline]
        fn if_enabled(make: impl FnOnce() -> tracing::Span) -> Self {
            if Level::TRACE > tracing::level_filters::LevelFilter::current() {
                return Self(None);
            }
            Self(catch(make).ok().filter(|span| !span.is_disabled()).map(Box::new))
        }

        #[inline]
        pub(crate) fn current() -> Self {
            Self::if_enabled(tracing::Span::current)
        }

        #[inline]
        pub(crate) fn handler(actor: &Cell, route: Option<&Arc<Route>>, kind: Kind, admission: Admission) -> Self {
            let kind = match kind {
                Kind::Common if admission == Admission::Wait => "call",
                Kind::Common => "send",
                Kind::Lazy => "lazy",
                Kind::Tail => "tail",
            };
            Self::if_enabled(|| handler(actor, route, kind))
        }

        #[inline]
        pub(crate) fn in_place(actor: &Cell) -> Self {
            Self::if_enabled(|| context::current().route.with(|route| handler(actor, route, "inline")))
        }

        /// The span of one poll of a task that was spawned in this span.
        #[inline]
        pub(crate) fn poll(&self, task: &Meta) -> Self {
            Self::if_enabled(|| {
                let (executor, task) = (task.target().label(task.system()), task.name().unwrap_or("unnamed"));
                let span = trace_span!(target: "onstage", parent: None, "poll", task, executor);
                span.follows_from(self.0.as_ref().and_then(|spawner| spawner.id()));
                span
            })
        }

        #[inline]
        pub(crate) fn in_scope<R>(&self, f: impl FnOnce() -> R) -> R {
            let entered = self.0.as_ref().and_then(|span| catch(|| span.enter()).ok());
            let output = f();
            discard(entered);
            output
        }
    }

    impl Drop for Span {
        #[inline]
        fn drop(&mut self) {
            contain(|| self.0 = None);
        }
    }

    /// No child of the sender's span, which would keep every span of an endless exchange alive.
    fn handler(cell: &Cell, route: Option<&Arc<Route>>, kind: &'static str) -> tracing::Span {
        let (label, executor) = (cell.label(), resolve(cell.executor(), route).label(cell.system()));
        let span = match label.name {
            Some(actor) => trace_span!(target: "onstage", parent: None, "handler", actor, executor, kind),
            None => trace_span!(target: "onstage", parent: None, "handler", actor = display(label), executor, kind),
        };
        span.follows_from(tracing::Span::current());
        span
    }
}
