//! Drives the real program on an X server of its own, and checks screenshots. On Debian it needs these packages:
//! xvfb xdotool imagemagick libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0
#![cfg(target_os = "linux")]

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

const WIDTH: usize = 600;
const ROWS: usize = 480;
const BAR_HEIGHT: usize = 12;

type Pixel = [u8; 3];
const BLACK: Pixel = [0, 0, 0];
const BLANK: Pixel = [0x30, 0x30, 0x38];
const AMBER: Pixel = [0xff, 0xb0, 0x20];
const GREEN: Pixel = [0x30, 0xc0, 0x60];

/// Another process's window offers nothing to wait on, so this polls, with a deadline as the watchdog.
fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // Unlike `Child::kill`, this lets Xvfb remove its socket.
            let _ = Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status();
            let _ = self.0.wait();
        }
    }
}

struct Desktop {
    app: Process,
    _server: Process,
    display: String,
    window: String,
}

impl Desktop {
    fn start(iterations: u32) -> Self {
        // Xvfb picks a free display and prints its number, after a harmless complaint about each one that is taken.
        let options = ["-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "800x600x24"];
        let mut server = Process(Command::new("Xvfb").args(options).stdout(Stdio::piped()).spawn().expect("Xvfb"));
        let number = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().expect("a display").unwrap();
        let display = format!(":{number}");

        let mut command = Command::new(env!("CARGO_BIN_EXE_window"));
        command.arg(iterations.to_string()).env("DISPLAY", &display).env("WINIT_X11_SCALE_FACTOR", "1");
        let app = Process(command.env_remove("WAYLAND_DISPLAY").stdout(Stdio::null()).spawn().unwrap());

        let mut desktop = Self { app, _server: server, display, window: String::new() };
        desktop.window = wait_for("the window", || {
            assert_eq!(desktop.app.0.try_wait().unwrap(), None, "the program ended early");
            Some(desktop.xdotool(&["search", "--onlyvisible", "--name", "^Mandelbrot"])).filter(|id| !id.is_empty())
        });
        desktop.xdotool(&["windowfocus", &desktop.window]);
        desktop
    }

    fn run(&self, program: &str, args: &[&str]) -> Vec<u8> {
        Command::new(program).args(args).env("DISPLAY", &self.display).output().expect(program).stdout
    }

    fn xdotool(&self, args: &[&str]) -> String {
        String::from_utf8(self.run("xdotool", args)).unwrap().trim().into()
    }

    /// How many rows the title counts, if it shows `status`.
    fn rows_when(&self, status: &str) -> Option<usize> {
        let title = self.xdotool(&["getwindowname", &self.window]);
        title.strip_prefix(&format!("Mandelbrot: {status}, "))?.split(' ').next()?.parse().ok()
    }

    fn screenshot(&self, width: usize) -> Vec<Vec<Pixel>> {
        let bytes = self.run("import", &["-silent", "-window", &self.window, "-depth", "8", "rgb:-"]);
        bytes.as_chunks().0.chunks(width).map(<[Pixel]>::to_vec).collect()
    }

    /// Waits for a whole second in which no thread of the program wakes or uses the CPU.
    fn wait_until_asleep(&self) {
        let activity = || -> Vec<String> {
            let threads = fs::read_dir(format!("/proc/{}/task", self.app.0.id())).unwrap();
            let files = threads.flatten().flat_map(|thread| ["stat", "status"].map(|file| thread.path().join(file)));
            let text: String = files.flat_map(fs::read_to_string).collect();
            // `stat` is one line, which holds the CPU time. `status` counts the context switches.
            let counters = text.lines().filter(|line| line.starts_with(char::is_numeric) || line.contains("ctxt"));
            counters.map(String::from).collect()
        };
        wait_for("the program to sleep", || {
            let before = activity();
            assert!(!before.is_empty());
            thread::sleep(Duration::from_secs(1));
            (activity() == before).then_some(())
        });
    }

    fn quit(mut self) {
        self.xdotool(&["key", "q"]);
        assert!(wait_for("the program to exit", || self.app.0.try_wait().unwrap()).success());
    }
}

fn count(pixels: &[Pixel], colour: Pixel) -> usize {
    pixels.iter().filter(|&&pixel| pixel == colour).count()
}

fn assert_finished(screenshot: &[Vec<Pixel>], rows: usize) {
    assert_eq!(screenshot.len(), rows + BAR_HEIGHT);
    let (picture, bar) = screenshot.split_at(rows);
    assert!(bar.concat().iter().all(|&pixel| pixel == GREEN), "the bar is full");
    assert_eq!(count(&picture.concat(), BLANK), 0, "every pixel is painted");
    assert!(picture.iter().eq(picture.iter().rev()), "the set is symmetric about the real axis");

    // The set's area is about 1.507, and the view is 2.4 high.
    let area = count(&picture.concat(), BLACK) as f64 * (2.4 / rows as f64).powi(2);
    assert!((1.49..1.55).contains(&area), "the black pixels cover an area of {area}");
}

#[test]
fn renders_the_set_sleeps_and_renders_again_when_resized() {
    let desktop = Desktop::start(500);
    assert_eq!(wait_for("the picture", || desktop.rows_when("done")), ROWS);
    assert_finished(&desktop.screenshot(WIDTH), ROWS);
    desktop.wait_until_asleep();

    desktop.xdotool(&["windowsize", &desktop.window, "400", &(300 + BAR_HEIGHT).to_string()]);
    wait_for("the smaller picture", || desktop.rows_when("done").filter(|&rows| rows == 300));
    assert_finished(&desktop.screenshot(400), 300);
    desktop.quit();
}

#[test]
fn escape_stops_the_work_and_space_starts_it_again() {
    // The top rows miss the set and come at once. The rest would take many minutes of CPU time.
    let desktop = Desktop::start(10_000_000);
    wait_for("the first rows", || desktop.rows_when("rendering").filter(|&rows| rows > 0));

    desktop.xdotool(&["key", "Escape"]);
    let rows = wait_for("the cancellation", || desktop.rows_when("cancelled"));
    desktop.wait_until_asleep();

    let screenshot = desktop.screenshot(WIDTH);
    let (picture, bar) = screenshot.split_at(ROWS);
    assert!((1..ROWS).contains(&rows));
    assert_eq!(count(&picture.concat(), BLANK), (ROWS - rows) * WIDTH, "no row came after the cancellation");
    assert_eq!(count(&bar[0], AMBER), WIDTH * rows / ROWS, "the bar shows how far it got");

    desktop.xdotool(&["key", "space"]);
    wait_for("a new start", || desktop.rows_when("rendering").filter(|&rows| rows > 0));
    desktop.quit();
}
