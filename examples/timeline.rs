//! Writes a timeline of every handler and poll, thread by thread, to open at <https://ui.perfetto.dev>.
//! Run it with `cargo run --example timeline --features tracing [-- FILE]`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use onstage::{Actor, ActorSystem, Error, TaskBuilder, ThreadExecutor};
use tracing_chrome::ChromeLayerBuilder;
use tracing_subscriber::prelude::*;

/// Tasks split a text into words, an actor on the pool counts them, and an actor on its own thread keeps a log.
async fn count_words() -> Result<usize, Error> {
    let counts = Actor::builder().name("counts").start(HashMap::<String, u32>::new());
    let log = Actor::builder().name("log").executor(ThreadExecutor::new("logger")?).start(Vec::new());

    let readers = ["reader-1", "reader-2", "reader-3"].map(|name| {
        let (counts, log) = (counts.clone(), log.clone());
        TaskBuilder::new().name(name).spawn(async move {
            for line in include_str!("../LICENSE-MIT").lines() {
                let words: Vec<_> = line.split_whitespace().map(str::to_lowercase).collect();
                counts.call(|counts| words.into_iter().for_each(|word| *counts.entry(word).or_default() += 1)).await?;
                log.send(move |log| log.push((name, line)))?;
            }
            Ok::<_, Error>(())
        })
    });
    for reader in readers {
        reader.await??;
    }
    counts.call(|counts| counts.len()).await
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let default = || std::env::temp_dir().join("onstage-timeline.json");
    let path = std::env::args_os().nth(1).map_or_else(default, PathBuf::from);
    let (layer, flush) = ChromeLayerBuilder::new().writer(File::create(&path)?).include_args(true).build();
    tracing_subscriber::registry().with(layer).init();

    let system = ActorSystem::builder().build()?;
    let words = system.block_on(count_words())?;
    // Every span must close before the file does.
    system.shutdown(Duration::from_secs(5))?;
    drop(flush);

    let spans = fs::read_to_string(&path)?.matches(r#""ph":"B""#).count();
    println!("counted {words} different words, and wrote {spans} spans to {}", path.display());
    assert!(spans > 0);
    Ok(())
}
