//! Swift's global actors: a `static` actor on a serial executor of its own, and a `MainActor` made from the traits
//! alone. (`onstage::main_executor()` is the ready-made one.)

use std::rc::Rc;
use std::sync::{Arc, LazyLock, mpsc};
use std::thread::{self, ThreadId};

use onstage::{Actor, Error, Job, SerialExecutor, ThreadBoundExecutor, ThreadExecutor};

/// Any code may use it, and it starts on first use.
static AUDIT_LOG: LazyLock<Actor<Vec<String>>> =
    LazyLock::new(|| Actor::on(ThreadExecutor::new("audit").expect("a thread for the audit log"), Vec::new()));

fn audit(event: &'static str) -> Result<(), Error> {
    AUDIT_LOG.send(move |log| log.push(format!("{event} (logged on {})", thread::current().name().unwrap_or("?"))))
}

enum Event {
    Run(Job),
    Quit,
}

/// Posts its jobs to the program's own event loop.
struct MainThread {
    id: ThreadId,
    events: mpsc::Sender<Event>,
}

impl SerialExecutor for MainThread {
    fn enqueue(&self, job: Job) {
        let _ = self.events.send(Event::Run(job));
    }

    /// Lets code on this thread use `assume_isolated` between jobs too.
    fn is_isolating_current_context(&self) -> bool {
        thread::current().id() == self.id
    }
}

/// Every job runs on one thread, so its actors need not be `Send`.
impl ThreadBoundExecutor for MainThread {}

fn main() -> Result<(), Error> {
    let (events, event_loop) = mpsc::channel();
    let main_thread = Arc::new(MainThread { id: thread::current().id(), events: events.clone() });
    let title = Actor::adopt(main_thread, Rc::<str>::from("untitled"))?;

    let rename = title.call(|title| {
        *title = format!("renamed on {}", thread::current().name().unwrap_or("?")).into();
        audit("the title changed")
    });
    let task = onstage::spawn(async move {
        let outcome = rename.await;
        let _ = events.send(Event::Quit);
        outcome?
    });

    while let Ok(Event::Run(job)) = event_loop.recv() {
        job.run_synchronously();
    }
    onstage::block_on(task)??;

    let title = title.assume_isolated(|title| Rc::clone(title))?;
    let log = AUDIT_LOG.call_blocking(|log| log.clone())?;
    println!("title: {title}\naudit log: {log:?}");
    assert_eq!(&*title, "renamed on main");
    assert_eq!(log, ["the title changed (logged on audit)"]);
    Ok(())
}
