//! Drives the real server over real sockets. Every read has a timeout, as a watchdog.
#![cfg(unix)]

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Lines, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

const WATCHDOG: Duration = Duration::from_secs(120);

struct Server {
    process: Child,
    output: Lines<BufReader<ChildStdout>>,
    address: SocketAddr,
}

impl Server {
    fn start() -> Self {
        // The tests share one process, and one of them holds a thousand sockets.
        let open_files = rlimit::increase_nofile_limit(2048).unwrap();
        assert!(open_files >= 1100, "these tests need 1100 open files, and the hard limit is {open_files}");

        // The server starts with too few open files for a thousand clients, and has to raise its own limit.
        let script = ["-c", r#"ulimit -S -n 256 && exec "$0" 0"#, env!("CARGO_BIN_EXE_chat")];
        let mut process = Command::new("sh").args(script).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap()).lines();
        let address = output.next().unwrap().unwrap().strip_prefix("listening on ").unwrap().parse().unwrap();
        Self { process, output, address }
    }

    fn connect(&self) -> Client {
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_read_timeout(Some(WATCHDOG)).unwrap();
        socket.set_write_timeout(Some(WATCHDOG)).unwrap();
        let mut client = Client(BufReader::new(socket));
        client.expect("* what is your name?");
        client
    }

    fn join(&self, name: &str, room: &str) -> Client {
        let mut client = self.connect();
        client.say(&format!("{name}\n/join {room}"));
        client.skip_to(&format!("* {name} joined {room}"));
        client
    }

    /// Sends what Ctrl-C sends, checks that the server exits cleanly, and returns its last line.
    fn interrupt(&mut self) -> String {
        let kill = format!("kill -INT {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        let exit = async {
            while self.process.try_wait().unwrap().is_none() {
                onstage::sleep(Duration::from_millis(10)).await;
            }
        };
        onstage::block_on(onstage::timeout(WATCHDOG, exit)).expect("the server did not exit");
        assert!(self.process.wait().unwrap().success());
        self.output.next().unwrap().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn say(&mut self, line: &str) {
        self.0.get_mut().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn lines(&mut self) -> impl Iterator<Item = String> {
        (&mut self.0).lines().map(Result::unwrap)
    }

    fn expect(&mut self, line: &str) {
        assert_eq!(self.lines().next().as_deref(), Some(line));
    }

    fn skip_to(&mut self, wanted: &str) {
        assert!(self.lines().any(|line| line == wanted), "the connection closed before {wanted:?}");
    }
}

#[test]
fn a_room_hears_its_members_and_nobody_else() {
    let server = Server::start();
    let mut first = server.join("first", "red");
    let mut second = server.join("second", "red");
    let mut outsider = server.join("outsider", "blue");
    first.expect("* second joined red");

    outsider.say("anyone?");
    outsider.expect("outsider: anyone?");
    second.say("/dance\nhello\r");
    second.expect("* the only command is /join ROOM");
    first.expect("second: hello");

    second.say("/join blue");
    first.expect("* second left");
    outsider.expect("* second joined blue");
    drop(second);
    outsider.expect("* second left");
}

#[test]
fn a_line_over_the_limit_is_refused_and_the_next_one_is_heard() {
    let server = Server::start();
    let mut client = server.join("talker", "red");
    let longest = "x".repeat(1024);
    client.say(&longest);
    client.expect(&format!("talker: {longest}"));

    for length in [1025, 1_000_000] {
        client.say(&"x".repeat(length));
        client.expect("* ignored a line of more than 1024 bytes");
    }
    client.say("short");
    client.expect("talker: short");
}

#[test]
fn odd_bytes_are_cleaned_and_a_last_line_needs_no_newline() {
    let server = Server::start();
    let mut client = server.join("talker", "red");
    client.0.get_mut().write_all(b"\x1b[2J\xff").unwrap();
    client.0.get_mut().shutdown(Shutdown::Write).unwrap();
    assert_eq!(client.lines().collect::<Vec<_>>(), ["talker: [2J\u{fffd}"]);
}

#[test]
fn a_client_that_never_reads_is_dropped_and_the_others_miss_nothing() {
    let server = Server::start();
    let mut slow = server.join("slow", "red");
    let mut talker = server.join("talker", "red");
    let mut listener = server.join("listener", "red");
    talker.expect("* listener joined red");

    let padding = "x".repeat(1000);
    let mut dropped = false;
    let mut sent = 0;
    while !dropped {
        assert!(sent < 200_000, "the server has kept 200 MB for a client that does not read");
        let batch: Vec<_> = (sent..sent + 200).map(|number| format!("{number} {padding}")).collect();
        talker.say(&batch.join("\n"));
        sent += batch.len();
        for client in [&mut talker, &mut listener] {
            for line in &batch {
                let mut heard = client.lines().next().unwrap();
                if heard == "* slow was dropped for not reading" {
                    dropped = true;
                    heard = client.lines().next().unwrap();
                }
                assert_eq!(heard, format!("talker: {line}"));
            }
        }
    }
    assert!(slow.lines().count() < sent, "its connection is closed, with lines undelivered");
}

#[test]
fn a_thousand_clients_talk_at_once_and_each_hears_the_goodbye() {
    const CLIENTS: usize = 1000;
    const ROOMS: usize = 10;
    let mut server = Server::start();
    let mut clients: Vec<_> =
        (0..CLIENTS).map(|n| server.join(&n.to_string(), &format!("room{}", n % ROOMS))).collect();

    for client in &mut clients {
        client.say("hello");
    }
    for (n, client) in clients.iter_mut().enumerate() {
        let expected: BTreeSet<_> = (n % ROOMS..CLIENTS).step_by(ROOMS).map(|peer| format!("{peer}: hello")).collect();
        let heard: BTreeSet<_> = client.lines().filter(|line| !line.starts_with('*')).take(expected.len()).collect();
        assert_eq!(heard, expected);
    }

    assert_eq!(server.interrupt(), "closed; clients served: 1000");
    for client in &mut clients {
        assert_eq!(client.lines().last().unwrap(), "* the server is closing");
    }
}

#[test]
fn ctrl_c_does_not_wait_for_a_client_that_says_nothing() {
    let mut server = Server::start();
    let mut nameless = server.connect();
    assert_eq!(server.interrupt(), "closed; clients served: 1");
    assert_eq!(nameless.lines().collect::<Vec<_>>(), ["* the server is closing"]);
}

#[test]
fn a_port_in_use_is_reported() {
    let server = Server::start();
    let second = Command::new(env!("CARGO_BIN_EXE_chat")).arg(server.address.port().to_string()).output().unwrap();
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("in use"));
}
