//! Which executor runs what.

use std::sync::Arc;

use super::ExecutorId;
use crate::system::Core;
use crate::unwind::catch;
use crate::{Job, Priority, SerialExecutor, TaskExecutor, Work};

/// Work runs on its actor's executor, else on its task's preferred one, else on the global one.
#[inline]
pub(crate) fn resolve<'a>(actors: Option<&'a Arc<dyn SerialExecutor>>, route: Option<&'a Arc<Route>>) -> Target<'a> {
    match (actors, route.and_then(|route| route.preference.as_ref())) {
        (Some(executor), _) => Target::Serial(executor),
        (None, Some(preferred)) => Target::Preferred(preferred),
        (None, None) => Target::Global,
    }
}

/// What a task passes on to its messages and its children. A task with the defaults has none.
pub(crate) struct Route {
    pub(crate) preference: Option<Arc<dyn TaskExecutor>>,
    pub(crate) priority: Priority,
}

impl Route {
    pub(crate) fn new(
        system: &Core,
        preference: Option<Arc<dyn TaskExecutor>>,
        priority: Priority,
    ) -> Option<Arc<Self>> {
        let preference = preference.filter(|executor| ExecutorId::of(&**executor) != Target::Global.id(system));
        (preference.is_some() || priority != Priority::Normal).then(|| Arc::new(Self { preference, priority }))
    }

    #[inline]
    pub(crate) fn priority(route: Option<&Arc<Self>>) -> Priority {
        route.map_or(Priority::Normal, |route| route.priority)
    }
}

/// An executor, with the trait that it is used through.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    Serial(&'a Arc<dyn SerialExecutor>),
    Preferred(&'a Arc<dyn TaskExecutor>),
    Global,
}

/// Calls a method that both traits have.
macro_rules! on_executor {
    ($target:expr, $system:expr, |$executor:ident| $call:expr) => {
        match $target {
            Target::Serial($executor) => $call,
            Target::Preferred($executor) => $call,
            Target::Global => {
                let $executor = &$system.global;
                $call
            }
        }
    };
}

impl<'a> Target<'a> {
    #[inline]
    pub(crate) fn id(self, system: &Core) -> ExecutorId {
        on_executor!(self, system, |executor| ExecutorId::of(&**executor))
    }

    pub(crate) fn label(self, system: &'a Core) -> &'a str {
        catch(|| on_executor!(self, system, |executor| executor.label())).unwrap_or("unknown")
    }

    pub(crate) fn as_any(self, system: &'a Core) -> &'a dyn std::any::Any {
        on_executor!(self, system, |executor| &**executor)
    }

    #[inline]
    pub(super) fn enqueue(self, system: &Core, job: Job) {
        on_executor!(self, system, |executor| executor.enqueue(job));
    }

    #[inline]
    pub(super) fn run_hook(self, system: &Core, work: Work<'_>) {
        on_executor!(self, system, |executor| executor.run_synchronously(work));
    }

    #[inline]
    pub(crate) fn to_owned(self) -> OwnedTarget {
        match self {
            Self::Serial(executor) => OwnedTarget::Serial(executor.clone()),
            Self::Preferred(executor) => OwnedTarget::Preferred(executor.clone()),
            Self::Global => OwnedTarget::Global,
        }
    }
}

/// Keeps an executor alive during a call that could drop the job which named it.
pub(crate) enum OwnedTarget {
    Serial(Arc<dyn SerialExecutor>),
    Preferred(Arc<dyn TaskExecutor>),
    Global,
}

impl OwnedTarget {
    #[inline]
    pub(crate) fn borrow(&self) -> Target<'_> {
        match self {
            Self::Serial(executor) => Target::Serial(executor),
            Self::Preferred(executor) => Target::Preferred(executor),
            Self::Global => Target::Global,
        }
    }
}
