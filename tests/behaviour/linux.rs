//! Threads, CPU time and pinning, as the kernel sees them.

use std::fs;

use crate::prelude::*;

/// Each of the library's threads, with the nanoseconds it has run for and the times it was scheduled.
fn library_threads() -> Vec<(String, String)> {
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    // A thread that ends meanwhile is left out.
    let read = |task: &std::path::Path, file| fs::read_to_string(task.join(file)).ok();
    let threads = tasks.filter_map(|task| Some((read(&task, "comm")?.trim().to_owned(), read(&task, "schedstat")?)));
    threads.filter(|(name, _)| name.starts_with("onstage")).collect()
}

fn cpu_time_of_this_thread() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn allowed_cores() -> Vec<usize> {
    core_affinity::get_core_ids().unwrap().iter().map(|core| core.id).collect()
}

#[test]
fn an_idle_system_wakes_no_thread_and_uses_no_cpu() {
    in_child_process(|| {
        let system = ActorSystem::builder().workers(4).stall_threshold(10 * MILLISECOND).build().unwrap();
        let _idle = system.enter(|| {
            SendKind::Common.rally_for(10_000, Actor::new(()), Actor::new(()), || ());
            let idle = Actor::on(thread_executor("onstage-own"), ());
            wait(idle.send_after(MILLISECOND, |_| ()));
            (idle, spawn(sleep(HOUR)))
        });
        // Four workers, the executor's thread and the timer's. Each gets its name only once it has run.
        eventually(|| library_threads().len() == 6);
        // Threads take a moment to settle. One that polls never does.
        eventually(|| {
            let before = library_threads();
            thread::sleep(300 * MILLISECOND);
            library_threads() == before
        });
    });
}

#[test]
fn a_worker_spins_for_well_under_a_millisecond() {
    with_pool(1, |_| {
        let readings = [(); 20].map(|()| {
            thread::sleep(3 * MILLISECOND);
            in_a_handler(cpu_time_of_this_thread)
        });
        let mut per_message: Vec<_> = readings.windows(2).map(|pair| pair[1] - pair[0]).collect();
        per_message.sort();
        assert!(per_message[per_message.len() / 2] < MILLISECOND / 2, "{per_message:?}");
    });
}

#[test]
fn a_cooperative_system_starts_only_a_timer_thread_and_only_on_first_need() {
    in_child_process(|| {
        let run_loop = RunLoop::new();
        let system = ActorSystem::builder().global_executor(run_loop.clone()).build().unwrap();
        system.enter(|| run_loop.run_until(Actor::new(()).call(|_| ()))).unwrap();
        assert_eq!(library_threads(), []);
        let _sleeper = system.enter(|| spawn(sleep(HOUR)));
        run_loop.run_pending(HOUR);
        eventually(|| library_threads().iter().map(|(name, _)| name).eq(["onstage-timer"]));
        drop(system);
        eventually(|| library_threads().is_empty());
    });
}

#[test]
fn workers_are_not_pinned_unless_asked() {
    with_pool(2, |_| assert_eq!(in_a_handler(allowed_cores), allowed_cores()));
}

#[test]
fn a_pinned_worker_runs_on_the_core_that_the_stats_name() {
    with_system(
        1,
        |system| system.pin_workers(true),
        |stage| {
            let cores = in_a_handler(allowed_cores);
            assert_eq!(cores, [stage.system.stats().workers[0].pinned_to.unwrap()]);
        },
    );
}

#[test]
fn the_pool_sizes_itself_to_the_allowed_cores_and_pins_inside_them() {
    watchdog(|| {
        // The last one, so that a pool that counts from zero is caught.
        let only = allowed_cores().pop().unwrap();
        assert!(core_affinity::set_for_current(core_affinity::CoreId { id: only }));
        assert_eq!(ActorSystem::builder().build().unwrap().stats().workers.len(), 1);
        let system = ActorSystem::builder().workers(3).pin_workers(true).build().unwrap();
        eventually(|| system.stats().workers.iter().all(|worker| worker.pinned_to == Some(only)));
    });
}

/// Makes `sched_setaffinity` fail for this thread and those that it starts, as some containers do.
fn forbid_pinning() {
    let step =
        |code: u32, skip_unless_equal, k| libc::sock_filter { code: code as u16, jt: 0, jf: skip_unless_equal, k };
    let mut filter = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_sched_setaffinity as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let (on, unused): (libc::c_ulong, libc::c_ulong) = (1, 0);
    // SAFETY: the arguments are those that prctl(2) documents, and the kernel copies the program.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::c_ulong::from(libc::SECCOMP_MODE_FILTER), &program), 0);
    }
}

#[test]
fn a_pool_that_is_refused_pinning_runs_unpinned_and_says_so() {
    in_child_process(|| {
        forbid_pinning();
        with_system(
            1,
            |system| system.pin_workers(true),
            |stage| {
                assert_eq!(in_a_handler(allowed_cores), allowed_cores());
                assert_eq!(stage.system.stats().workers[0].pinned_to, None);
            },
        );
    });
}

#[test]
fn threads_started_from_a_pinned_worker_do_not_inherit_its_pin() {
    with_system(
        1,
        |system| system.pin_workers(true),
        |_| {
            let on_the_timer_thread = Log::new();
            let record = with!([on_the_timer_thread], move || on_the_timer_thread.push(allowed_cores()));
            let (tasks, _timer) = in_a_handler(|| {
                let timer = call_from_the_timer_thread(record);
                let tasks = [
                    spawn_blocking(allowed_cores),
                    spawn_on(thread_executor("later"), async { allowed_cores() }),
                    spawn_on(BlockingPool::new(1).unwrap(), async { allowed_cores() }),
                ];
                (tasks, timer)
            });
            for cores in tasks.map(wait).into_iter().chain(on_the_timer_thread.wait_for(1)) {
                assert_eq!(cores, allowed_cores());
            }
        },
    );
}
