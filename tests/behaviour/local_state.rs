//! Which thread drops what, above all when it is not `Send`.

use std::thread::ThreadId;

use crate::prelude::*;

on_serial_executors!(state_is_dropped_on_the_actors_executor_however_it_ends);
fn state_is_dropped_on_the_actors_executor_however_it_ends(stage: &Stage) {
    let endings: [fn(Actor<OnDrop>); 4] =
        [drop, |actor| actor.stop(), |actor| actor.kill(), |actor| actor.send(|_| panic!("the end")).unwrap()];
    for end in endings {
        let (neighbour, place, log) = (stage.actor(()), stage.place, Log::new());
        end(stage.actor(OnDrop::new(with!([log], move || log.push(place.is_here() && neighbour.is_isolated())))));
        assert_eq!(log.wait_for(1), [true]);
    }
}

#[test]
fn send_state_is_still_dropped_when_its_executor_is_gone() {
    with_pool(1, |_| {
        let (run_loop, drops) = (RunLoop::new(), DropCounter::new());
        let actor = Actor::on(run_loop.clone(), drops.token());
        run_loop.close();
        let stopped = actor.stopped();
        on_another_thread(|| drop(actor));
        block_on(stopped);
        assert_eq!(drops.dropped(), 1);
    });
}

on_thread_bound_executors!(local_state_is_made_used_and_dropped_on_one_thread);
fn local_state_is_made_used_and_dropped_on_one_thread(stage: &Stage) {
    let threads = Log::new();
    let actor = Actor::local(
        stage.thread_bound_executor(),
        with!([threads], move || {
            threads.push(thread_name());
            Rc::new(OnDrop::new(move || threads.push(thread_name())))
        }),
    );
    threads.push(wait(actor.call(|_| thread_name())));
    drop(actor);
    stage.place.assert_ran(&threads.wait_for(3));
}

/// Everything that can own a `!Send` value, suspended on a run loop, as seen from another thread.
struct Residents {
    actors: [Actor<Rc<Token>>; 3],
    tasks: [JoinHandle<()>; 2],
    method: Reply<()>,
    wakers: Vec<Waker>,
}

impl Residents {
    /// Gives a token to each of three states and three futures.
    fn settle_on(run_loop: &Arc<RunLoop>, drops: &DropCounter) -> Self {
        let wakers = Log::new();
        let suspended = with!([drops, wakers], async move || {
            let _not_send = Rc::new(drops.token());
            std::future::poll_fn(|context| {
                wakers.push(context.waker().clone());
                Poll::Pending
            })
            .await
        });
        let actors = [(); 3].map(|()| Actor::adopt(run_loop.clone(), Rc::new(drops.token())).unwrap());
        let method = actors[0].call_async_local(with!([suspended], async move |_| suspended().await));
        let isolated = actors[1].spawn_local(with!([suspended], async move |_| suspended().await));
        let local = run_loop.spawn_local(async move { suspended().await });
        run_loop.run_pending(HOUR);
        assert_eq!(drops.made(), 6);
        Self { actors, tasks: [isolated, local], method, wakers: wakers.take() }
    }

    /// Wakes, cancels, kills and drops them, and gives a future of their all having answered.
    fn evict(self) -> impl Future<Output = ()> + Send {
        let Self { actors, tasks, method, wakers } = self;
        wakers.iter().for_each(Waker::wake_by_ref);
        tasks.iter().for_each(JoinHandle::cancel);
        actors[0].kill();
        let ends = actors.map(|actor| actor.stopped());
        drop(wakers);
        async move {
            method.await.unwrap_err();
            for task in tasks {
                task.await.unwrap_err();
            }
            for end in ends {
                end.await;
            }
        }
    }
}

#[track_caller]
fn assert_all_dropped_on(home: ThreadId, drops: &DropCounter) {
    let threads = drops.threads();
    assert!(threads.iter().all(|&thread| thread == home), "{threads:?} are not all {home:?}");
}

#[test]
fn local_values_released_from_afar_are_dropped_at_home() {
    in_child_process(|| {
        let (run_loop, drops) = (RunLoop::new(), DropCounter::new());
        let residents = Residents::settle_on(&run_loop, &drops);
        run_loop.run_until(on_another_thread(|| residents.evict()));
        run_loop.run_pending(HOUR);
        assert_eq!(drops.dropped(), 6);
        assert_all_dropped_on(thread::current().id(), &drops);
    });
}

#[test]
fn local_values_released_from_afar_around_a_close_are_dropped_at_home_or_leaked() {
    in_child_process(|| {
        for (close_first, closed_from_afar) in [(true, true), (true, false), (false, true), (false, false)] {
            let (run_loop, drops) = (RunLoop::new(), DropCounter::new());
            let residents = Residents::settle_on(&run_loop, &drops);
            let close = || if closed_from_afar { on_another_thread(|| run_loop.close()) } else { run_loop.close() };
            if close_first {
                close();
            }
            let answered = on_another_thread(|| residents.evict());
            close();
            on_another_thread(|| block_on(answered));
            assert_all_dropped_on(thread::current().id(), &drops);
        }
    });
}

#[test]
fn local_values_whose_thread_is_gone_leak_and_are_never_dropped_elsewhere() {
    in_child_process(|| {
        let drops = DropCounter::new();
        let (residents, home) =
            on_another_thread(|| (Residents::settle_on(&RunLoop::new(), &drops), thread::current().id()));
        block_on(residents.evict());
        assert_all_dropped_on(home, &drops);
    });
}

#[test]
fn shutdown_from_afar_drops_no_local_value_elsewhere() {
    in_child_process(|| {
        with_pool(1, |stage| {
            let (run_loop, drops) = (RunLoop::new(), DropCounter::new());
            let residents = Residents::settle_on(&run_loop, &drops);
            on_another_thread(|| stage.system.shutdown(Duration::ZERO).unwrap_err());
            run_loop.run_until(on_another_thread(|| residents.evict()));
            assert_all_dropped_on(thread::current().id(), &drops);
        });
    });
}

#[test]
fn a_leaked_future_keeps_its_memory_and_the_state_that_it_borrows() {
    const PATTERN: usize = 0x5a5a_1234;
    /// Lends out a value that is pinned in the future, as an intrusive list would.
    async fn lend_for_ever(state: &mut AtomicUsize, addresses: Log<usize>) {
        let (pinned, _not_send) = (AtomicUsize::new(PATTERN), Rc::new(()));
        for lent in [&pinned, &*state] {
            addresses.push(std::ptr::from_ref(lent).expose_provenance());
        }
        pending().await
    }
    in_child_process(|| {
        let addresses = Log::new();
        let (actor, method) = on_another_thread(|| {
            let run_loop = RunLoop::new();
            let actor = Actor::adopt(run_loop.clone(), AtomicUsize::new(PATTERN)).unwrap();
            let method =
                actor.call_async_local(with!([addresses], async move |state| lend_for_ever(state, addresses).await));
            run_loop.run_pending(HOUR);
            (actor, method)
        });
        actor.kill();
        failure(method);
        block_on(actor.stopped());
        drop(actor);
        // Had the memory been freed, these would reuse it, and a sanitizer would object to the reads.
        let _reuse: Vec<_> = (1..2_000).map(|size| vec![0xff_u8; size / 2]).collect();
        for address in addresses.wait_for(2) {
            // SAFETY: the future was pinned and never dropped, so its memory and its borrows must still be valid.
            let lent = unsafe { &*std::ptr::with_exposed_provenance::<AtomicUsize>(address) };
            assert_eq!(lent.load(SeqCst), PATTERN);
        }
    });
}

#[test]
fn handles_work_and_can_be_dropped_in_thread_local_destructors() {
    fn use_everything(counter: &Actor<u32>) {
        let add = |n: &mut u32| *n += 1;
        SendKind::ALL.into_iter().for_each(|kind| kind.send(counter, add));
        counter.call_blocking(add).unwrap();
        wait(counter.call_inline(add));
        wait(spawn(sleep(MILLISECOND)));
        assert_eq!(state_of(&Actor::new(7)), 7);
        assert!(!counter.is_isolated() && isolation().is_none() && executor_preference().is_none());
    }
    in_child_process(|| {
        // Destructors run in an order that depends on first use, so try ours on both sides of the library's.
        for (used_before, used_after) in [(false, false), (true, false), (false, true)] {
            let (counter, totals) = (Actor::new(0), Log::new());
            let stopped = counter.stopped();
            let body = with!([totals], move || {
                let warm_up = || use_everything(&Actor::new(0));
                used_before.then(warm_up);
                on_thread_exit(move || {
                    use_everything(&counter);
                    totals.push(state_of(&counter));
                });
                used_after.then(warm_up);
            });
            thread::spawn(body).join().unwrap();
            assert_eq!(totals.wait_for(1), [5]);
            block_on(stopped);
        }
    });
}

#[test]
fn handles_work_in_the_thread_local_destructors_of_the_librarys_own_threads() {
    in_child_process(|| {
        let (listener, log) = (Actor::new(()), Log::new());
        for kind in Kind::ALL {
            let farewell = with!([listener, log], move || listener.send_tail(log.note(())).unwrap());
            Stage::run(kind, |stage| wait(stage.actor(()).call(|_| on_thread_exit(farewell))));
        }
        log.wait_for(Kind::ALL.len());
    });
}
