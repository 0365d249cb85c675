//! A tour that prints what it observes: which thread runs what, actors that share an executor, and what each kind of
//! send costs. Run it with `--release`.

use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use onstage::{Actor, ActorSystem, Error, ThreadExecutor};

const MESSAGES: u32 = 5_000_000;

fn main() -> Result<(), Error> {
    resolution()?;
    sharing()?;
    sends()
}

fn thread_name() -> String {
    thread::current().name().unwrap_or("unnamed").into()
}

fn resolution() -> Result<(), Error> {
    let on_database = Actor::on(ThreadExecutor::new("database")?, ());
    let on_main = Actor::on(onstage::main_executor(), ());
    let default = Actor::new(());
    let render = ThreadExecutor::new("render")?;

    let visit = || {
        let actors = [on_database.clone(), on_main.clone(), default.clone()];
        async move {
            let mut threads = Vec::new();
            for actor in actors {
                threads.push(actor.call(|_| thread_name()).await?);
            }
            threads.push(thread_name());
            Ok::<_, Error>(threads)
        }
    };
    let plain = onstage::main_executor().run_until(onstage::spawn(visit()))??;
    let preferring = onstage::main_executor().run_until(onstage::spawn_on(render, visit()))??;

    println!("1. Which thread runs it\n");
    println!("   {:<32}{:<22}from a task that prefers \"render\"", "code in", "from a plain task");
    let rows = ["an actor on \"database\"", "an actor on the main executor", "a default actor", "the task itself"];
    for ((code, plain), preferring) in rows.iter().zip(plain).zip(preferring) {
        println!("   {code:<32}{plain:<22}{preferring}");
    }
    Ok(())
}

fn sharing() -> Result<(), Error> {
    println!("\n2. Two actors share one executor, so one sender's messages keep their order across both\n");
    let kitchen = ThreadExecutor::new("kitchen")?;
    let cook = Actor::on(kitchen.clone(), "cook");
    let waiter = Actor::on(kitchen, "waiter");

    for (number, actor) in (1..).zip([&cook, &waiter, &cook, &waiter]) {
        actor.send(move |name| println!("   message {number} ran in the {name}, on {}", thread_name()))?;
    }

    let stranger = Actor::new("default actor");
    for actor in [waiter, stranger] {
        let cook = cook.clone();
        let (name, access) = actor.call_blocking(move |name| (*name, cook.assume_isolated(|_| ())))?;
        let verdict = access.map_or_else(|error| format!("no ({:?})", error.kind()), |()| "yes".into());
        println!("   may the {name} touch the cook's state directly? {verdict}");
    }
    Ok(())
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Common,
    Lazy,
    Tail,
}

struct Player {
    kind: Kind,
    partner: Option<Actor<Player>>,
    finished: mpsc::Sender<()>,
}

impl Player {
    fn hit(&mut self, left: u32) {
        let Some(partner) = self.partner.as_ref().filter(|_| left > 0) else {
            return self.finished.send(()).expect("the main thread waits for the end of the rally");
        };
        let ball = move |player: &mut Player| player.hit(left - 1);
        let sent = match self.kind {
            Kind::Common => partner.send(ball),
            Kind::Lazy => partner.send_lazy(ball),
            Kind::Tail => partner.send_tail(ball),
        };
        sent.expect("the partner is running");
    }
}

fn rally(kind: Kind) -> Result<(), Error> {
    let (finished, end) = mpsc::channel();
    let ping = Actor::new(Player { kind, partner: None, finished: finished.clone() });
    let pong = Actor::new(Player { kind, partner: Some(ping.clone()), finished });
    ping.send(|ping| {
        ping.partner = Some(pong);
        ping.hit(MESSAGES);
    })?;
    end.recv().expect("the players outlive the rally");
    // Each holds the other's handle, so neither would end by itself.
    ping.call_blocking(|ping| ping.partner = None)
}

fn sends() -> Result<(), Error> {
    println!("\n3. Two actors play ping-pong on the pool, {MESSAGES} messages for each kind of send\n");
    println!("   {:<8}{:>12}{:>10}{:>16}{:>16}", "kind", "ns/message", "wake-ups", "lazy hand-offs", "tail hand-offs");
    for kind in [Kind::Common, Kind::Lazy, Kind::Tail] {
        // A system for each, so that the counters start at zero.
        let system = ActorSystem::builder().build()?;
        let start = Instant::now();
        system.enter(|| rally(kind))?;
        let nanoseconds = start.elapsed().as_secs_f64() * 1e9 / f64::from(MESSAGES);
        let stats = system.stats();
        println!(
            "   {:<8}{nanoseconds:>12.1}{:>10}{:>16}{:>16}",
            format!("{kind:?}"),
            stats.wakeups,
            stats.lazy_handoffs,
            stats.tail_handoffs,
        );
    }
    if cfg!(debug_assertions) {
        println!("\n   This is a debug build: pass --release for times that mean something.");
    }
    Ok(())
}
