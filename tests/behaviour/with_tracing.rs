//! The spans of the `tracing` feature. The subscriber is global, so each test has its own process.

use std::collections::HashMap;
use std::fmt::Debug;

use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber, field::Field};
use tracing_subscriber::layer::{self, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

use crate::prelude::*;

#[derive(Clone, Debug, Default)]
struct Seen {
    fields: HashMap<&'static str, String>,
    follows: Vec<&'static str>,
}

/// Keeps what it sees of each span in that span, where `current_span` finds it.
struct Recorder;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: layer::Context<'_, S>) {
        let mut seen = Seen::default();
        attributes
            .record(&mut |field: &Field, value: &dyn Debug| _ = seen.fields.insert(field.name(), format!("{value:?}")));
        context.span(id).unwrap().extensions_mut().insert(seen);
    }

    fn on_follows_from(&self, id: &Id, cause: &Id, context: layer::Context<'_, S>) {
        let cause = context.span(cause).expect("the cause is kept open").name();
        context.span(id).unwrap().extensions_mut().get_mut::<Seen>().unwrap().follows.push(cause);
    }
}

/// The span that the running code is in, which must be the library's and be called `name`.
fn current_span(name: &str) -> Seen {
    let span = tracing::Span::current();
    let metadata = span.metadata().expect("a current span");
    assert_eq!((metadata.name(), metadata.target(), *metadata.level()), (name, "onstage", Level::TRACE));
    let look_up = |(id, dispatch): (&Id, &tracing::Dispatch)| {
        let registry = dispatch.downcast_ref::<tracing_subscriber::Registry>().unwrap();
        registry.span(id).unwrap().extensions().get::<Seen>().unwrap().clone()
    };
    span.with_subscriber(look_up).unwrap()
}

fn recording(test: fn()) {
    in_child_process(move || {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Recorder)).unwrap();
        test();
    });
}

#[test]
fn a_handlers_span_names_the_actor_the_executor_and_the_kind_and_follows_from_the_senders() {
    recording(|| {
        let spans = Log::new();
        let actor = Actor::builder().name("ledger").executor(thread_executor("database")).start(spans.clone());
        let release = occupy(&actor);
        for kind in SendKind::ALL {
            tracing::info_span!("sender").in_scope(|| kind.send(&actor, |spans| spans.push(current_span("handler"))));
        }
        release.open();
        let spans = spans.wait_for(3);
        for span in &spans {
            assert_mentions(&span.fields["actor"], &["ledger"]);
            assert_mentions(&span.fields["executor"], &["database"]);
            assert_eq!(span.follows, ["sender"]);
        }
        let [common, lazy, tail] = [0, 1, 2].map(|index| spans[index].fields["kind"].to_lowercase());
        assert!(lazy.contains("lazy") && tail.contains("tail") && common != lazy && common != tail);
    });
}

#[test]
fn every_kind_of_call_has_a_handlers_span() {
    recording(|| {
        let actor = Actor::builder().name("ledger").start(());
        let caller = spawn(async move {
            let inlined = actor.call_inline(|_| current_span("handler")).await;
            [inlined, actor.call(|_| current_span("handler")).await]
        });
        for span in wait(caller).map(Result::unwrap) {
            assert_mentions(&span.fields["actor"], &["ledger"]);
            assert_eq!(span.follows, ["poll"]);
        }
    });
}

#[test]
fn each_poll_has_a_span_that_names_the_task_and_follows_from_the_spawners() {
    recording(|| {
        let task = tracing::info_span!("spawner").in_scope(|| {
            TaskBuilder::new().name("fetch").executor(thread_executor("network")).spawn(async {
                let first = current_span("poll");
                yield_now().await;
                [first, current_span("poll")]
            })
        });
        for span in wait(task) {
            assert_mentions(&span.fields["task"], &["fetch"]);
            assert_mentions(&span.fields["executor"], &["network"]);
            assert_eq!(span.follows, ["spawner"]);
        }
    });
}

#[test]
fn a_long_rally_builds_no_chain_of_spans_to_overflow_the_stack() {
    recording(|| SendKind::Tail.rally_for(50_000, Actor::new(()), Actor::new(()), || drop(current_span("handler"))));
}
