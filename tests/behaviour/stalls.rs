//! The report of work that cannot go on.

use crate::prelude::*;

const THRESHOLD: Duration = Duration::from_millis(20);

fn with_stall_reports(threshold: Duration, test: impl FnOnce(Log<String>) + Send + 'static) {
    let reports = Log::new();
    let report = with!([reports], move |text: &str| reports.push(text.to_owned()));
    with_system(1, move |system| system.stall_threshold(threshold).on_stall(report), |_| test(reports));
}

/// Waits for the report about `culprit`, and for long enough afterwards to see it repeated.
///
/// A loaded machine can stall any job, so reports about others are no fault.
#[track_caller]
fn the_only_report_about(culprit: &str, reports: &Log<String>) -> String {
    let matching = || Vec::from_iter(reports.events().into_iter().filter(|report| report.contains(culprit)));
    eventually(|| !matching().is_empty());
    thread::sleep(5 * THRESHOLD);
    let [report] = matching().try_into().expect("one report");
    report
}

#[test]
fn a_handler_that_blocks_a_worker_is_reported_once_by_name_with_advice() {
    with_stall_reports(THRESHOLD, |reports| {
        for name in ["first-culprit", "second-culprit"] {
            let release = occupy(&Actor::builder().name(name).start(()));
            assert_mentions(the_only_report_about(name, &reports), &["spawn_blocking"]);
            release.open();
            // Let the system go idle, so that the next stall has to restart the watch.
            thread::sleep(5 * THRESHOLD);
        }
    });
}

#[test]
fn a_stall_in_a_workers_very_first_job_is_reported() {
    fn stall_a_new_system() {
        with_stall_reports(MILLISECOND, |reports| {
            let release = occupy(&Actor::new(()));
            reports.wait_for(1);
            release.open();
        });
    }
    // The job has to come before the new worker first looks for one, which takes a crowded machine and many tries.
    thread::scope(|scope| (0..16).for_each(|_| _ = scope.spawn(|| (0..50).for_each(|_| stall_a_new_system()))));
}

#[test]
fn a_task_that_blocks_a_worker_is_reported_by_name() {
    with_stall_reports(THRESHOLD, |reports| {
        let release = Gate::new();
        TaskBuilder::new().name("culprit").spawn(with!([release], async move { release.wait() }));
        the_only_report_about("culprit", &reports);
        release.open();
    });
}

#[test]
fn the_report_names_the_receiver_of_a_hand_off_and_not_its_sender() {
    with_stall_reports(THRESHOLD, |reports| {
        let (culprit, release) = (Actor::builder().name("culprit").start(()), Gate::new());
        in_a_handler(with!([release], move || culprit.send_tail(move |_| release.wait()).unwrap()));
        the_only_report_about("culprit", &reports);
        release.open();
    });
}

#[test]
fn blocking_is_not_reported_below_the_threshold() {
    with_stall_reports(Duration::MAX, |reports| {
        in_a_handler(|| thread::sleep(THRESHOLD));
        assert!(reports.is_empty());
    });
}

#[test]
fn blocking_is_not_reported_off_the_pool() {
    with_stall_reports(THRESHOLD, |reports| {
        let blocking = spawn_blocking(|| thread::sleep(5 * THRESHOLD));
        wait(Actor::on(thread_executor("own"), ()).call(|_| thread::sleep(5 * THRESHOLD)));
        wait(blocking);
        assert_eq!(reports.events(), [""; 0]);
    });
}

#[test]
fn a_main_executor_that_nobody_drives_is_reported_once_with_advice() {
    in_child_process(|| {
        with_stall_reports(THRESHOLD, |reports| {
            let actor = Actor::on(main_executor(), ());
            (0..3).for_each(|_| actor.send(|_| ()).unwrap());
            assert_mentions(the_only_report_about("main", &reports), &["run_until"]);
        });
    });
}

#[test]
fn by_default_reports_go_to_stderr() {
    let stderr = in_child_process(|| {
        ActorSystem::builder().stall_threshold(THRESHOLD).build_global().unwrap();
        // The standard library has no way to read one's own stderr, so block for far longer than it should take.
        wait(Actor::builder().name("culprit").start(()).call(|_| thread::sleep(50 * THRESHOLD)));
    });
    let Some(stderr) = stderr else { return };
    assert_eq!(stderr.matches("culprit").count(), 1, "{stderr}");
}
