//! Accepted messages that were never handled.

use std::io::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Error;
use crate::unwind::contain;

/// An actor that keeps failing must not flood the log.
const LEAST_TIME_BETWEEN_LINES: Duration = Duration::from_secs(1);

pub(super) type Handler = Box<dyn Fn(&Error) + Send + Sync>;

pub(crate) struct DeadLetters {
    count: AtomicU64,
    handler: Option<Handler>,
    last_line: Mutex<Option<Instant>>,
}

impl DeadLetters {
    pub(super) fn new(handler: Option<Handler>) -> Self {
        Self { count: AtomicU64::new(0), handler, last_line: Mutex::new(None) }
    }

    pub(super) fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    pub(crate) fn report(&self, count: u64, why: &Error, by_failure: bool) {
        if count == 0 {
            return;
        }
        let total = self.count.fetch_add(count, Relaxed) + count;
        match &self.handler {
            Some(handler) => (0..count).for_each(|_| contain(|| handler(why))),
            None if by_failure && self.may_write_line() => {
                warn(&format!("{count} dead letter(s), {total} so far: {why}"));
            }
            None => {}
        }
    }

    fn may_write_line(&self) -> bool {
        let mut last = self.last_line.lock();
        let due = last.is_none_or(|last| last.elapsed() >= LEAST_TIME_BETWEEN_LINES);
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}

/// Writes one line to stderr. A panic's text cannot start another, or steer the terminal.
pub(super) fn warn(text: &str) {
    let mut line = String::from("onstage: ");
    for c in text.chars() {
        if c.is_control() { line.extend(c.escape_debug()) } else { line.push(c) }
    }
    _ = writeln!(std::io::stderr(), "{line}");
}
