//! A process for each contender, so that none inherits another's heap or is charged for another's CPU time.
//!
//! The parent writes a size on a line. The child runs its row once at that size, and answers with the sample.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{self, Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use cpu_time::ProcessTime;

use crate::contender::Contender;
use crate::rows::Row;
use crate::sample::Sample;

/// A run that takes longer than this has hung.
const WATCHDOG: Duration = Duration::from_secs(60);

pub struct Process {
    child: Child,
    answers: Receiver<String>,
}

impl Process {
    pub fn start(program: &Path, contender: Contender, row: &Row) -> io::Result<Self> {
        let mut command = Command::new(program);
        command.args(["--serve", &contender.to_string(), &row.name]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().expect("piped"));
        let (sender, answers) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, answers })
    }

    pub fn run(&mut self, size: u64) -> io::Result<Sample> {
        writeln!(self.child.stdin.as_mut().expect("piped"), "{size}")?;
        match self.answers.recv_timeout(WATCHDOG) {
            Ok(answer) => parse(&answer).ok_or_else(|| io::Error::other(format!("answered {answer:?}"))),
            Err(RecvTimeoutError::Timeout) => Err(io::Error::other(format!("hung for {WATCHDOG:?}"))),
            Err(RecvTimeoutError::Disconnected) => Err(io::Error::other(format!("ended, {}", self.child.wait()?))),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the child is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn parse(answer: &str) -> Option<Sample> {
    let (value, cpu) = answer.split_once(' ')?;
    Some(Sample { value: value.parse().ok()?, cpu: cpu.parse().ok()? })
}

/// The child's side.
pub fn serve(contender: Contender, row: &Row, sizes: impl Iterator<Item = u64>) {
    exit_on_panic();
    let run = contender.launch(row);
    for size in sizes {
        let Sample { value, cpu } = run(row.workload, size);
        settle();
        println!("{value:.3} {cpu:.3}");
    }
}

/// The libraries contain a handler's panic, which would turn a failed check into a hang.
fn exit_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::exit(1);
    }));
}

/// Waits while other threads are still tearing down, so that the next contender has the cores to itself.
fn settle() {
    // Longer than a scheduler tick, at which a running thread's CPU time is booked.
    const WINDOW: Duration = Duration::from_millis(5);
    loop {
        let cpu = ProcessTime::now();
        thread::sleep(WINDOW);
        if cpu.elapsed() < WINDOW / 5 {
            return;
        }
    }
}
