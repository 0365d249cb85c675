//! A winit window whose model is an actor on the main executor. Tasks on the pool render the Mandelbrot set, and the
//! event loop sleeps whenever neither they nor the user have anything for it.
//!
//! Run it with `cargo run --release [-- ITERATIONS]`.

mod mandelbrot;
mod model;

use std::process::ExitCode;
use std::time::Duration;

use onstage::Actor;
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

use model::Model;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// How long jobs may keep the loop from input and drawing: a quarter of a frame at 60 Hz.
const JOB_BUDGET: Duration = Duration::from_millis(4);
/// Enough for the picture to take a second or two, so that there is something to watch and to cancel.
const DEFAULT_ITERATIONS: u32 = 20_000;

/// The main executor has jobs to run.
struct JobsReady;

struct App {
    iterations: u32,
    model: Option<Actor<Model>>,
    outcome: Result,
}

impl App {
    fn open(&mut self, event_loop: &ActiveEventLoop) -> Result {
        let window =
            event_loop.create_window(Window::default_attributes().with_inner_size(LogicalSize::new(600, 492)))?;
        let model = Model::new(window, self.iterations)?;
        let model = Actor::builder().name("model").adopt(onstage::main_executor(), model)?;
        model.send(Model::render)?;
        self.model = Some(model);
        Ok(())
    }

    fn exit_on_error(&mut self, event_loop: &ActiveEventLoop, outcome: Result) {
        if outcome.is_err() {
            self.outcome = outcome;
            event_loop.exit();
        }
    }
}

fn handle(model: &mut Model, event_loop: &ActiveEventLoop, event: WindowEvent) -> Result {
    match event {
        WindowEvent::RedrawRequested => model.draw()?,
        WindowEvent::Resized(size) => model.resize(size),
        WindowEvent::CloseRequested => event_loop.exit(),
        WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => match event.logical_key.as_ref() {
            Key::Named(NamedKey::Escape) => model.cancel(),
            Key::Named(NamedKey::Space) => model.render(),
            Key::Character("q" | "Q") => event_loop.exit(),
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

impl ApplicationHandler<JobsReady> for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        if self.model.is_none() {
            let outcome = self.open(event_loop);
            self.exit_on_error(event_loop, outcome);
        }
    }

    fn user_event(&mut self, _: &ActiveEventLoop, _: JobsReady) {
        onstage::main_executor().run_pending(JOB_BUDGET);
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(model) = &self.model else { return };
        // winit calls us on the main executor's thread, so the model is within reach without a message.
        let outcome = model.assume_isolated(|model| handle(model, event_loop, event));
        self.exit_on_error(event_loop, outcome.unwrap_or_else(|error| Err(error.into())));
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        // The window has to go before the event loop does, and an actor drops its state in a job.
        if let Some(model) = self.model.take() {
            model.kill();
            onstage::main_executor().run_until(model.stopped());
        }
    }
}

fn run() -> Result {
    let iterations = match std::env::args().nth(1) {
        Some(text) => text.parse().map_err(|_| format!("expected a number of iterations, not {text:?}"))?,
        None => DEFAULT_ITERATIONS,
    };

    let event_loop = EventLoop::with_user_event().build()?;
    let proxy = event_loop.create_proxy();
    // This fails only once the loop has exited, when there is nobody left to wake.
    onstage::main_executor().on_wake(move || _ = proxy.send_event(JobsReady));

    println!("Escape cancels, Space renders again, Q quits.");
    let mut app = App { iterations, model: None, outcome: Ok(()) };
    event_loop.run_app(&mut app)?;
    app.outcome
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("window: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
