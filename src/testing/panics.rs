//! Notices the panics that the library contains: those of handlers, tasks and destructors.

use std::panic;
use std::sync::Once;

use super::Simulator;

/// Adds to the process's panic hook, once. Outside a simulation the addition does nothing.
pub(super) fn watch() {
    static ADDED: Once = Once::new();
    ADDED.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if let Some((simulator, system)) = Simulator::current() {
                simulator.notice_panic(&system, panic);
            }
            earlier(panic);
        }));
    });
}
