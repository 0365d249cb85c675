//! A cache that joins concurrent fetches of one key. Each entry is an actor, and `call_async` keeps it across the
//! await, so nobody slips in between "it is missing" and "here it is". Other keys are fetched meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use onstage::{Actor, Error, TaskGroup};

type Entry = Actor<Option<String>>;
type Cache = Actor<HashMap<&'static str, Entry>>;

static FETCHES: AtomicUsize = AtomicUsize::new(0);

/// Stands in for the network.
async fn fetch(path: &str) -> String {
    FETCHES.fetch_add(1, Ordering::Relaxed);
    let latency = if path == "/stuck" { Duration::MAX } else { Duration::from_millis(20) };
    onstage::sleep(latency).await;
    format!("<h1>{path}</h1>")
}

async fn get(cache: Cache, path: &'static str) -> Result<String, Error> {
    let entry = cache.call(move |entries| entries.entry(path).or_insert_with(|| Actor::new(None)).clone()).await?;
    let page = entry.call_async(async move |page: &mut Option<String>| match page {
        Some(page) => page.clone(),
        None => page.insert(fetch(path).await).clone(),
    });
    // A caller that gives up leaves the fetch running for the others.
    onstage::timeout(Duration::from_secs(1), page).await?
}

fn main() -> Result<(), Error> {
    let paths = ["/home", "/about", "/stuck"];
    let cache = Cache::new(HashMap::new());

    let mut requests = TaskGroup::new();
    for path in paths.repeat(100) {
        let page = get(cache.clone(), path);
        requests.spawn(async move { page.await.unwrap_or_else(|error| format!("{path}: {error}")) });
    }

    let mut answers = BTreeMap::<String, u32>::new();
    while let Some(answer) = onstage::block_on(requests.join_next()) {
        *answers.entry(answer?).or_default() += 1;
    }

    for (answer, count) in &answers {
        println!("{count} x {answer}");
    }
    let fetches = FETCHES.load(Ordering::Relaxed);
    println!("{} requests made {fetches} fetches", answers.values().sum::<u32>());
    assert_eq!(fetches, paths.len());
    Ok(())
}
