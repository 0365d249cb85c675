//! What the window shows. It holds an `Rc`, so it is not `Send` and never leaves the main thread.

use std::num::NonZero;
use std::rc::Rc;

use onstage::{Actor, Isolated, JoinHandle, TaskGroup};
use softbuffer::{Context, SoftBufferError, Surface};
use winit::dpi::PhysicalSize;
use winit::window::Window;

use crate::mandelbrot::{Picture, Row};

const BAR_HEIGHT: u32 = 12;
const BLANK: u32 = 0x30_30_38;
const BLUE: u32 = 0x40_90_ff;
const AMBER: u32 = 0xff_b0_20;
const GREEN: u32 = 0x30_c0_60;

enum Status {
    Rendering(JoinHandle<()>),
    Cancelled,
    Done,
}

pub struct Model {
    surface: Surface<Rc<Window>, Rc<Window>>,
    picture: Picture,
    pixels: Vec<u32>,
    rows_done: u32,
    status: Status,
}

impl Model {
    pub fn new(window: Window, iterations: u32) -> Result<Self, SoftBufferError> {
        let picture = picture_for(window.inner_size(), iterations);
        let window = Rc::new(window);
        let surface = Surface::new(&Context::new(window.clone())?, window)?;
        Ok(Self { surface, picture, pixels: blank(picture), rows_done: 0, status: Status::Cancelled })
    }

    /// Starts the picture afresh.
    pub fn render(&mut self) {
        self.cancel();
        self.pixels = blank(self.picture);
        self.rows_done = 0;
        let this = Actor::current().expect("the model is used only as an actor");
        self.status = Status::Rendering(this.spawn(fill_in));
        self.surface.window().request_redraw();
    }

    pub fn cancel(&mut self) {
        if let Status::Rendering(task) = &self.status {
            // The task runs on this thread, so it paints nothing more. The rows in its group go with it.
            task.cancel();
            self.status = Status::Cancelled;
            self.surface.window().request_redraw();
        }
    }

    pub fn resize(&mut self, size: PhysicalSize<u32>) {
        let picture = picture_for(size, self.picture.iterations);
        if picture != self.picture {
            self.picture = picture;
            self.render();
        }
    }

    pub fn draw(&mut self) -> Result<(), SoftBufferError> {
        let Picture { width, height, .. } = self.picture;
        let (Some(columns), Some(rows)) = (NonZero::new(width), NonZero::new(height + BAR_HEIGHT)) else {
            return Ok(());
        };
        let (status, colour) = match self.status {
            Status::Rendering(_) => ("rendering", BLUE),
            Status::Cancelled => ("cancelled", AMBER),
            Status::Done => ("done", GREEN),
        };

        self.surface.resize(columns, rows)?;
        let mut buffer = self.surface.buffer_mut()?;
        let (picture, bar) = buffer.split_at_mut(self.pixels.len());
        picture.copy_from_slice(&self.pixels);
        for line in bar.chunks_mut(width as usize) {
            let (full, empty) = line.split_at_mut((width * self.rows_done / height) as usize);
            full.fill(colour);
            empty.fill(BLANK);
        }
        buffer.present()?;

        self.surface.window().set_title(&format!("Mandelbrot: {status}, {} of {height} rows", self.rows_done));
        Ok(())
    }

    fn paint(&mut self, row: Row) {
        let start = row.y as usize * row.pixels.len();
        self.pixels[start..][..row.pixels.len()].copy_from_slice(&row.pixels);
        self.rows_done += 1;
        if self.rows_done == self.picture.height {
            self.status = Status::Done;
        }
        self.surface.window().request_redraw();
    }
}

/// This task is isolated to the model, so it runs on the main thread. Its children are not, and run on the pool.
async fn fill_in(model: Isolated<Model>) {
    let picture = model.with(|model| model.picture);
    // Enough rows to keep every core busy, and few enough that the picture grows from the top.
    let at_once = 4 * std::thread::available_parallelism().map_or(1, NonZero::get);

    let mut to_do = (0..picture.height).map(|y| picture.row(y));
    let mut rows: TaskGroup<_> = to_do.by_ref().take(at_once).collect();
    while let Some(row) = rows.join_next().await {
        model.with(|model| model.paint(row.expect("rendering a row cannot fail")));
        rows.extend(to_do.next());
    }
}

fn picture_for(window: PhysicalSize<u32>, iterations: u32) -> Picture {
    Picture { width: window.width, height: window.height.saturating_sub(BAR_HEIGHT).max(1), iterations }
}

fn blank(picture: Picture) -> Vec<u32> {
    vec![BLANK; picture.width as usize * picture.height as usize]
}
