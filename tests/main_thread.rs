//! `main_executor()` needs the process's real main thread, which the standard harness keeps for itself.

#[macro_use]
mod support;

use std::cell::Cell;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, process, thread};

use onstage::{Actor, ActorSystem, ErrorKind, main_executor, sleep, spawn, spawn_on, yield_now};
use support::{DropCounter, Log, kind_of, panic_text, thread_name};

macro_rules! by_name {
    ($($test:ident,)+) => { &[$((stringify!($test), $test)),+] };
}

const TESTS: &[(&str, fn())] = by_name![
    it_belongs_to_the_main_thread_whoever_asks_first,
    driving_it_elsewhere_panics_and_says_so,
    jobs_enqueued_before_it_is_driven_wait_for_it,
    local_state_lives_and_dies_on_the_main_thread_while_background_tasks_feed_it,
    tasks_come_back_to_the_main_thread_after_every_await,
    a_blocking_call_from_the_main_thread_fails_with_deadlock,
    the_main_thread_is_isolated_outside_any_job,
    it_is_reported_as_stalled_only_while_nobody_drives_it,
    // Last, because its wake callback stays.
    a_host_event_loop_can_drive_it,
];

/// Understands as much of the standard harness's command line as `cargo test` and `cargo nextest` use.
fn main() {
    let (mut flags, mut filters, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
    let mut arguments = env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--skip" => skipped.extend(arguments.next()),
            "--format" | "--color" | "--test-threads" => _ = arguments.next(),
            flag if flag.starts_with('-') => flags.push(argument),
            _ => filters.push(argument),
        }
    }
    let has = |flag: &str| flags.iter().any(|given| given == flag);
    let matches = |name: &str, patterns: &[String]| {
        patterns.iter().any(|pattern| if has("--exact") { name == pattern } else { name.contains(pattern) })
    };
    for &(name, test) in TESTS {
        if has("--ignored") || matches(name, &skipped) || !(filters.is_empty() || matches(name, &filters)) {
            continue;
        }
        if has("--list") {
            println!("{name}: test");
        } else {
            exit_if_it_hangs(name, test);
            println!("test {name} ... ok");
        }
    }
}

/// The usual watchdog would move the test off this thread.
fn exit_if_it_hangs(name: &'static str, test: fn()) {
    let (_running, ended) = mpsc::channel::<()>();
    thread::spawn(move || {
        if ended.recv_timeout(support::PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("test {name} hung");
            process::exit(1);
        }
    });
    test();
}

fn it_belongs_to_the_main_thread_whoever_asks_first() {
    let from_afar = thread::spawn(main_executor).join().unwrap();
    assert!(Arc::ptr_eq(&from_afar, &main_executor()));
    assert_eq!(from_afar.run_until(spawn_on(from_afar.clone(), async { thread_name() })).unwrap(), "main");
}

fn driving_it_elsewhere_panics_and_says_so() {
    // A name proves nothing.
    let impostor = thread::Builder::new().name("main".into()).spawn(|| {
        [
            panic_text(|| main_executor().run_until(async {})),
            panic_text(|| main_executor().run_pending(Duration::ZERO)),
            panic_text(|| main_executor().spawn_local(async {})),
        ]
    });
    for text in impostor.unwrap().join().unwrap() {
        assert!(text.contains("main thread"), "{text}");
    }
}

fn jobs_enqueued_before_it_is_driven_wait_for_it() {
    let (actor, log) = (Actor::on(main_executor(), ()), Log::new());
    thread::scope(|scope| _ = scope.spawn(|| (0..3).for_each(|number| actor.send(log.note(number)).unwrap())));
    assert!(log.is_empty());
    main_executor().run_until(actor.call(|_| ())).unwrap();
    assert_eq!(log.events(), [0, 1, 2]);
}

fn local_state_lives_and_dies_on_the_main_thread_while_background_tasks_feed_it() {
    let (total, drops) = (Rc::new(Cell::new(0)), DropCounter::new());
    let model = Actor::adopt(main_executor(), (total.clone(), drops.token())).unwrap();
    for number in 1..=100 {
        spawn(with!([model], async move { model.send(move |(total, _)| total.set(total.get() + number)).unwrap() }));
    }
    let stopped = model.stopped();
    thread::spawn(|| drop(model));
    main_executor().run_until(stopped);
    assert_eq!(total.get(), 5_050);
    assert_eq!(drops.threads(), [thread::current().id()]);
}

fn tasks_come_back_to_the_main_thread_after_every_await() {
    async fn wander() -> [String; 3] {
        yield_now().await;
        let after_a_yield = thread_name();
        sleep(Duration::from_millis(1)).await;
        let after_a_sleep = thread_name();
        spawn(async {}).await.unwrap();
        [after_a_yield, after_a_sleep, thread_name()]
    }
    let main = main_executor();
    for task in
        [spawn_on(main.clone(), wander()), main.spawn_local(wander()), Actor::on(main.clone(), ()).spawn(|_| wander())]
    {
        assert_eq!(main.run_until(task).unwrap(), ["main"; 3]);
    }
}

fn a_blocking_call_from_the_main_thread_fails_with_deadlock() {
    assert_eq!(kind_of(Actor::on(main_executor(), ()).call_blocking(|_| ())), ErrorKind::Deadlock);
}

fn the_main_thread_is_isolated_outside_any_job() {
    let actor = Actor::on(main_executor(), 7);
    assert_eq!(actor.assume_isolated(|n| *n).unwrap(), 7);
    let from_afar = thread::spawn(move || (actor.is_isolated(), kind_of(Actor::adopt(main_executor(), ()))));
    assert_eq!(from_afar.join().unwrap(), (false, ErrorKind::NotIsolated));
}

fn it_is_reported_as_stalled_only_while_nobody_drives_it() {
    const THRESHOLD: Duration = Duration::from_millis(20);
    let reports = Log::new();
    let report = with!([reports], move |text: &str| reports.push(text.to_owned()));
    let system = ActorSystem::builder().stall_threshold(THRESHOLD).on_stall(report).build().unwrap();
    let actor = system.enter(|| Actor::on(main_executor(), ()));
    main_executor().run_until(async {
        actor.call(|_| ()).await.unwrap();
        sleep(5 * THRESHOLD).await;
    });
    assert_eq!(reports.events(), [""; 0]);

    let neglected = actor.call(|_| ());
    assert!(reports.wait_for(1)[0].contains("main"));
    main_executor().run_until(neglected).unwrap();
}

fn a_host_event_loop_can_drive_it() {
    let (post, events) = mpsc::channel();
    main_executor().on_wake(move || _ = post.send(()));
    let counter = Actor::on(main_executor(), 0);
    let caller = spawn(with!([counter], async move {
        for _ in 0..100 {
            counter.call(|n| *n += 1).await.unwrap();
        }
    }));
    while counter.assume_isolated(|n| *n).unwrap() < 100 {
        events.recv().unwrap();
        main_executor().run_pending(Duration::from_millis(1));
    }
    onstage::block_on(caller).unwrap();
}
