//! Living beside tokio and other runtimes.

use tokio::runtime::{Builder, Runtime};

use crate::prelude::*;

fn runtime() -> Runtime {
    Builder::new_multi_thread().worker_threads(2).thread_name("foreign").enable_all().build().unwrap()
}

/// Awaits each of the library's futures.
async fn await_everything(actor: Actor<u32>) -> u32 {
    let add = |n: &mut u32| *n += 1;
    actor.call(add).await.unwrap();
    actor.call_inline(add).await.unwrap();
    actor.call_async(async move |n| add(n)).await.unwrap();
    actor.reserve().await.unwrap().call(add).await.unwrap();
    actor.spawn(async move |state| state.with(add)).await.unwrap();
    yield_now().await;
    sleep(MILLISECOND).await;
    interval(MILLISECOND).tick().await;
    timeout(MILLISECOND, pending::<()>()).await.unwrap_err();
    spawn_blocking(|| ()).await.unwrap();
    with_executor_preference(global_executor(), async {}).await.unwrap();
    let mut group = TaskGroup::new();
    group.spawn(actor.call(|n| *n));
    let total = group.join_next().await.unwrap().unwrap().unwrap();
    actor.stop();
    actor.stopped().await;
    total
}

on_every_executor!(our_futures_work_under_other_runtimes);
fn our_futures_work_under_other_runtimes(stage: &Stage) {
    let program = || await_everything(stage.builder().capacity(1).start(0));
    let (threaded, single) = (runtime(), Builder::new_current_thread().build().unwrap());
    assert_eq!(threaded.block_on(threaded.spawn(program())).unwrap(), 5);
    assert_eq!(single.block_on(single.spawn(program())).unwrap(), 5);
    assert_eq!(futures_lite::future::block_on(program()), 5);
}

on_every_executor!(our_tasks_can_await_tokios_tasks);
fn our_tasks_can_await_tokios_tasks(stage: &Stage) {
    let (runtime, place) = (runtime(), stage.place);
    let theirs = runtime.spawn(async { tokio::time::sleep(MILLISECOND).await });
    assert!(stage.run_task(async move { theirs.await.is_ok() && place.is_here() }));
}

#[test]
fn around_workers_can_enter_a_tokio_runtime() {
    watchdog(|| {
        let runtime = runtime();
        let handle = runtime.handle().clone();
        let enter = move |work: Work<'_>| {
            let _context = handle.enter();
            work.run();
        };
        let stage = Stage::configured(Kind::Pool(1), |system| system.around_workers(enter));
        stage.run_task(async { tokio::time::sleep(MILLISECOND).await });
    });
}

#[cfg(feature = "tokio")]
mod feature {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_runtimes_handle_is_a_task_executor() {
        with_pool(1, |_| {
            let runtime = runtime();
            let task = spawn_on(Arc::new(runtime.handle().clone()), async {
                tokio::time::sleep(MILLISECOND).await;
                [thread_name(), Actor::new(()).call(|_| thread_name()).await.unwrap()]
            });
            assert_eq!(wait(task), ["foreign"; 2]);
        });
    }

    #[test]
    fn a_runtime_can_be_the_global_executor() {
        watchdog(|| {
            let runtime = runtime();
            let system = ActorSystem::builder().global_executor(Arc::new(runtime.handle().clone())).build().unwrap();
            assert_eq!(system.enter(|| in_a_handler(thread_name)), "foreign");
            assert_eq!(system.enter(|| wait(spawn(await_everything(Actor::new(0))))), 5);
        });
    }

    #[test]
    fn a_runtime_that_has_shut_down_is_an_executor_that_is_gone() {
        with_pool(1, |_| {
            let handle = runtime().handle().clone();
            assert_eq!(failure(spawn_on(Arc::new(handle), async {})).kind(), ErrorKind::ExecutorGone);
        });
    }

    #[test]
    fn tokios_sockets_and_timers_work_on_our_pool_where_hand_offs_still_apply() {
        watchdog(|| {
            let runtime = runtime();
            let configure = |system: SystemBuilder| system.quota(messages(100)).tokio(runtime.handle().clone());
            let stage = Stage::configured(Kind::Pool(2), configure);
            let received = stage.run_task(async {
                let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
                let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
                let (mut server, _) = listener.accept().await.unwrap();
                spawn(async move {
                    tokio::time::sleep(MILLISECOND).await;
                    client.write_u8(7).await.unwrap();
                });
                (server.read_u8().await.unwrap(), Place::POOL.is_here())
            });
            assert_eq!(received, (7, true));
            SendKind::Tail.rally_for(10, stage.actor(()), stage.actor(()), || ());
            assert_eq!(stage.handoffs(), (0, 9));
        });
    }
}
