//! Turns hangs, aborts and stack overflows into ordinary test failures.

use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, panic, thread};

/// Far more than any test needs, even on a loaded machine: only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(60);
const CHILD_VARIABLE: &str = "ONSTAGE_TEST_CHILD";

/// Runs `test` on a thread of its own, and fails if it hangs.
pub fn watchdog<R: Send + 'static>(test: impl FnOnce() -> R + Send + 'static) -> R {
    watchdog_for(PATIENCE, test)
}

pub fn watchdog_for<R: Send + 'static>(limit: Duration, test: impl FnOnce() -> R + Send + 'static) -> R {
    let (running, ended) = mpsc::channel::<()>();
    let body = move || {
        let _running = running;
        test()
    };
    let thread = thread::Builder::new().name("test".into()).spawn(body).unwrap();
    assert_eq!(ended.recv_timeout(limit), Err(RecvTimeoutError::Disconnected), "the test hung for {limit:?}");
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Runs `test`, under the watchdog, in a fresh process that runs the calling `#[test]` alone.
///
/// Returns what the child wrote to stderr; in the child itself it returns `None`.
pub fn in_child_process(test: impl FnOnce() + Send + 'static) -> Option<String> {
    if env::var_os(CHILD_VARIABLE).is_some() {
        watchdog(test);
        return None;
    }
    // The harness names each test's thread after the test.
    let name = super::thread_name();
    let child = Command::new(env::current_exe().unwrap())
        .args([&name, "--exact", "--nocapture", "--include-ignored", "--color=never"])
        .env(CHILD_VARIABLE, "1")
        .output()
        .unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&child.stdout), String::from_utf8_lossy(&child.stderr));
    assert!(child.status.success(), "the child failed ({}):\n{stdout}\n{stderr}", child.status);
    assert!(stdout.contains(" 1 passed"), "the child found no test named {name}:\n{stdout}");
    Some(stderr.into_owned())
}

/// Waits for a condition that nothing announces. If it never comes true, the watchdog fails the test.
pub fn eventually(mut condition: impl FnMut() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_micros(200));
    }
}
