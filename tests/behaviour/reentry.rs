//! User code may call back into the library from anywhere: no internal lock is held around it.

use std::sync::OnceLock;

use crate::prelude::*;

/// Touches most of what could be locked on behalf of `actor`, whether or not it is still running.
fn poke(actor: &Actor<()>) {
    let _ = (actor.send(|_| ()), actor.try_reserve(), actor.call(|_| ()), actor.mailbox_depth());
    let _ = (poll_once(&mut pin!(actor.stopped())), poll_once(&mut pin!(actor.reserve())));
    let _ = (actor.downgrade().upgrade(), format!("{actor:?}"));
    actor.send_after(HOUR, |_| ()).cancel();
}

/// A callback that pokes `actor` the first time that it is called, and then opens the gate.
fn poke_once(actor: &Actor<()>) -> (impl Fn() + Send + Sync + use<>, Gate) {
    let (target, poked) = (Mutex::new(Some(actor.clone())), Gate::new());
    let callback = with!([poked], move || {
        let target = target.lock().take();
        if let Some(actor) = target {
            poke(&actor);
            poked.open();
        }
    });
    (callback, poked)
}

#[test]
fn enqueue_and_the_hook_may_use_the_actor_that_they_serve() {
    with_pool(1, |_| {
        let callbacks = Arc::new(OnceLock::<[Box<dyn Fn() + Send + Sync>; 2]>::new());
        let thread = thread_executor("target");
        let enqueue = with!([callbacks], move |job| {
            callbacks.get().unwrap()[0]();
            thread.enqueue(job);
        });
        let hook = with!([callbacks], move |work: Work<'_>| {
            callbacks.get().unwrap()[1]();
            work.run();
        });
        let actor = Actor::builder().executor(Scripted::new(enqueue, hook)).capacity(8).start(());
        let ((in_enqueue, enqueue_returned), (in_hook, hook_returned)) = (poke_once(&actor), poke_once(&actor));
        callbacks.get_or_init(|| [Box::new(in_enqueue), Box::new(in_hook)]);
        wait(actor.call(|_| ()));
        assert!(enqueue_returned.is_open() && hook_returned.is_open());
    });
}

on_every_executor!(a_waker_may_use_the_actor_that_woke_it);
fn a_waker_may_use_the_actor_that_woke_it(stage: &Stage) {
    let actor = stage.builder().capacity(1).start(());
    let release = occupy(&actor);
    let [(on_reply, replied), (on_room, got_room), (on_end, ended)] = [(); 3].map(|()| poke_once(&actor));
    let (mut reply, mut room, mut end) = (actor.call(|_| ()), Box::pin(actor.reserve()), pin!(actor.stopped()));
    suspend(&mut reply, on_reply);
    suspend(&mut room, on_room);
    suspend(&mut end, on_end);
    release.open();
    replied.wait();
    got_room.wait();
    drop(room);
    actor.stop();
    ended.wait();
}

on_every_executor!(a_destructor_may_use_the_actor_that_drops_it);
fn a_destructor_may_use_the_actor_that_drops_it(stage: &Stage) {
    let actor = stage.builder().capacity(1).start(());
    let release = occupy(&actor);
    let [queued, refused, waiting] = [(); 3].map(|()| poke_once(&actor));
    let carrying = |callback| {
        let payload = OnDrop::new(callback);
        move |_: &mut ()| drop(payload)
    };
    actor.send(carrying(queued.0)).unwrap();
    assert_eq!(kind_of(actor.send(carrying(refused.0))), ErrorKind::Full);
    let reply = actor.call(carrying(waiting.0));
    actor.kill();
    release.open();
    assert_eq!(failure(reply).kind(), ErrorKind::Stopped);
    [queued.1, refused.1, waiting.1].iter().for_each(Gate::wait);
}

#[test]
fn a_timers_waker_may_set_and_cancel_timers() {
    with_pool(1, |_| {
        let done = Gate::new();
        let _timer = call_from_the_timer_thread(with!([done], move || {
            assert!(poll_once(&mut pin!(sleep(HOUR))).is_pending());
            done.open();
        }));
        done.wait();
    });
}

#[test]
fn a_run_loops_wake_callback_may_send_to_that_loop() {
    with_pool(1, |_| {
        let run_loop = RunLoop::new();
        let actor = Actor::on(run_loop.clone(), ());
        let (callback, poked) = poke_once(&actor);
        run_loop.on_wake(callback);
        actor.send(|_| ()).unwrap();
        poked.wait();
    });
}

#[test]
fn an_executor_may_run_jobs_inside_enqueue_without_entering_an_actor_twice() {
    with_pool(1, |_| {
        let (executor, log) = (Arc::new(InlineExecutor), Log::new());
        let (a, b) = (Actor::on(executor.clone(), ()), Actor::on(executor, ()));
        let first = with!([a, log], move |_: &mut ()| {
            a.send(log.note("from itself")).unwrap();
            b.send(with!([log], move |_| a.send(log.note("from its neighbour")).unwrap())).unwrap();
            log.push("first returns");
        });
        a.send(first).unwrap();
        assert_eq!(log.events(), ["first returns", "from itself", "from its neighbour"]);
    });
}

#[test]
fn loops_do_not_grow_the_stack_of_an_executor_that_runs_jobs_inside_enqueue() {
    async fn yield_often() {
        let gauge = StackGauge::new();
        for _ in 0..10_000 {
            gauge.assert_flat();
            yield_now().await;
        }
    }
    with_pool(1, |_| {
        let executor = Arc::new(InlineExecutor);
        let actor = || Actor::on(executor.clone(), ());
        wait(spawn_on(executor.clone(), yield_often()));
        wait(actor().spawn(|_| yield_often()));
        wait(actor().call_async(async |_| yield_often().await));
        let gauge = StackGauge::new();
        SendKind::Common.rally_for(10_000, actor(), actor(), move || gauge.assert_flat());
    });
}

#[test]
fn a_handler_may_pump_its_own_run_loop_like_a_modal_dialog() {
    with_pool(1, |_| {
        let (run_loop, log) = (RunLoop::new(), Log::new());
        let (window, dialog) = (Actor::on(run_loop.clone(), ()), Actor::on(run_loop.clone(), ()));
        let modal = with!([run_loop, window, log], move |_: &mut ()| {
            window.send(log.note("repaint")).unwrap();
            run_loop.run_until(dialog.call(log.note("answer"))).unwrap();
            dialog.send(log.note("close")).unwrap();
            run_loop.run_pending(HOUR);
            assert_eq!(isolation(), Some(window.id()));
            log.push("modal returns");
        });
        run_loop.run_until(window.call(modal)).unwrap();
        run_loop.run_until(window.call(|_| ())).unwrap();
        assert_eq!(log.events(), ["answer", "close", "modal returns", "repaint"]);
    });
}

on_every_executor!(a_send_a_spawn_or_a_wake_returns_before_its_receiver_runs);
fn a_send_a_spawn_or_a_wake_returns_before_its_receiver_runs(stage: &Stage) {
    let (lock, log, wake) = (Arc::new(Mutex::new("sending")), Log::new(), Gate::new());
    // Run inside the send, this would wait for ever for the lock that its own thread holds.
    let take_lock = with!([lock, log], move || log.push(*lock.lock()));
    stage.spawn(with!([wake, take_lock], async move {
        wake.opened().await;
        take_lock();
    }));
    wake.wait_for_a_waiter();
    let (receivers, executor) = ([(); 4].map(|()| stage.actor(())), stage.task_executor());
    let sender = stage.actor(()).call(move |_| {
        let mut progress = lock.lock();
        for (kind, receiver) in SendKind::ALL.into_iter().rev().zip(&receivers) {
            kind.send(receiver, with!([take_lock], move |_| take_lock()));
        }
        drop(receivers[3].call(with!([take_lock], move |_| take_lock())));
        spawn_on(executor, async move { take_lock() });
        wake.open();
        *progress = "sent";
    });
    wait(sender);
    assert_eq!(log.wait_for(6), ["sent"; 6]);
}

on_every_executor!(our_futures_need_no_budget_refill_under_a_foreign_block_on_inside_a_job);
fn our_futures_need_no_budget_refill_under_a_foreign_block_on_inside_a_job(stage: &Stage) {
    let (neighbour, remote) = (stage.actor(0), Actor::on(thread_executor("remote"), 0));
    let bounded = Actor::builder().capacity(1).start(());
    let many_awaits = async move {
        for _ in 0..2_000 {
            neighbour.call_inline(|n| *n += 1).await.unwrap();
            remote.call(|n| *n += 1).await.unwrap();
            drop(bounded.reserve().await.unwrap());
            yield_now().await;
        }
        sleep(MILLISECOND).await;
        neighbour.call_inline(|n| *n).await.unwrap() + remote.call(|n| *n).await.unwrap()
    };
    assert_eq!(stage.run_task(async { futures_lite::future::block_on(many_awaits) }), 4_000);
}

#[test]
fn a_handler_that_runs_inside_enqueue_may_pump_for_its_neighbours_reply() {
    with_pool(1, |_| {
        let executor = Arc::new(InlineExecutor);
        let (modal, neighbour) = (Actor::on(executor.clone(), ()), Actor::on(executor, 7));
        let reply = modal.call(move |_| RunLoop::new().run_until(neighbour.call(|n| *n)));
        assert_eq!(wait(reply).unwrap(), 7);
    });
}
