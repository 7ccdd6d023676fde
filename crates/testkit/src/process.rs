//! A running program: its log, its signals, its resource usage and its admin listener.

use std::fs::File;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;

use crate::waiting::{eventually, eventually_within};
use crate::{cleanup, files, usage};

const LOG_LINES_ON_FAILURE: usize = 40;
/// Longer than a webhook's whole drain.
const EXIT_TIMEOUT: Duration = Duration::from_mins(3);

/// A running program, killed when this is dropped.
#[must_use = "dropping it kills the process"]
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
    is_quiet: bool,
}

impl Process {
    pub(crate) fn start(mut command: Command) -> Self {
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        let log = cleanup::kept_folder().join("log");
        let file = File::create(&log).expect("the log opens");
        command.stdout(file.try_clone().expect("the log opens twice")).stderr(file);
        let child = command.spawn().unwrap_or_else(|error| panic!("{name} does not start: {error}"));
        Self { name, child: Mutex::new(child), log, is_quiet: false }
    }

    /// Keeps the log out of the output of a failing test, unless this process has died.
    pub(crate) fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// May belong to another process once this one has exited.
    pub fn pid(&self) -> u32 {
        self.child.lock().id()
    }

    /// All that it has written so far.
    pub fn log(&self) -> String {
        files::read(&self.log)
    }

    pub(crate) fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<&str> = log.lines().collect();
        let tail = &lines[lines.len().saturating_sub(LOG_LINES_ON_FAILURE)..];
        format!("--- end of the log of {} ---\n{}", self.name, tail.join("\n"))
    }

    /// Waits for a whole line that contains `text`, and returns it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(&format!("{} logs {text:?}", self.name), || {
            let was_running = self.is_running();
            let log = self.log();
            let line = log.split_inclusive('\n').find(|line| line.ends_with('\n') && line.contains(text));
            assert!(was_running || line.is_some(), "it exited without logging {text:?}\n{}", self.log_tail());
            line.map(|line| line.trim_end().to_owned())
        })
    }

    fn status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("the process is our child")
    }

    /// Does not block.
    pub fn is_running(&self) -> bool {
        self.status().is_none()
    }

    #[track_caller]
    pub(crate) fn assert_running(&self) {
        assert!(self.is_running(), "it has exited\n{}", self.log_tail());
    }

    /// Sends a signal, named as in `TERM` or `STOP`.
    #[track_caller]
    pub fn signal(&self, name: &str) {
        // The id of a process that has been reaped may be somebody else's by now.
        self.assert_running();
        let pid = self.pid().to_string();
        let sent = Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, name, &pid]).status();
        assert!(sent.is_ok_and(|status| status.success()), "could not send {name} to {}", self.name);
    }

    /// Waits for the exit, and panics after three minutes.
    #[track_caller]
    pub fn wait(&self) -> ExitStatus {
        eventually_within(EXIT_TIMEOUT, &format!("{} exits", self.name), || self.status())
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&self) -> ExitStatus {
        self.signal("TERM");
        self.wait()
    }

    /// Ends it as a crash would.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        child.kill().and_then(|()| child.wait()).expect("the process is our child");
    }

    /// The most resident memory that it has had, in bytes.
    pub fn peak_memory(&self) -> u64 {
        usage::memory(self.pid(), "VmHWM").expect("the process is running")
    }

    /// User and system time so far.
    pub fn cpu_time(&self) -> Duration {
        usage::cpu_time(self.pid()).expect("the process is running")
    }

    /// Where a webhook serves reviews.
    #[track_caller]
    pub fn address(&self) -> SocketAddr {
        self.logged_address("address")
    }

    #[track_caller]
    fn logged_address(&self, field: &str) -> SocketAddr {
        let line: Value = serde_json::from_str(&self.wait_for_log(r#""listening""#)).expect("a JSON log");
        files::text(&line[field]).parse().expect("an address")
    }

    /// The status and body that the admin listener answers with.
    #[track_caller]
    pub fn admin_get(&self, path: &str) -> (u16, String) {
        let address = self.logged_address("admin_address");
        let exchange = || -> std::io::Result<String> {
            let mut stream = TcpStream::connect(address)?;
            stream.set_read_timeout(Some(Duration::from_secs(30)))?;
            // HTTP/1.0 rules out a chunked answer.
            stream.write_all(format!("GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").as_bytes())?;
            let mut answer = String::new();
            stream.read_to_string(&mut answer)?;
            Ok(answer)
        };
        let answer = exchange().unwrap_or_else(|error| panic!("GET {path}: {error}\n{}", self.log_tail()));
        let (head, body) = answer.split_once("\r\n\r\n").expect("an HTTP answer");
        let status = head.split(' ').nth(1).and_then(|code| code.parse().ok()).expect("an HTTP status");
        (status, body.to_owned())
    }

    /// Waits until `/readyz` answers with 200.
    #[track_caller]
    pub fn wait_ready(&self) {
        eventually(&format!("{} is ready", self.name), || match self.admin_get("/readyz") {
            (200, _) => Ok(()),
            unready => Err(unready),
        });
    }

    /// The text of `/metrics`.
    #[track_caller]
    pub fn metrics(&self) -> String {
        self.admin_get("/metrics").1
    }

    /// The sum of the series that start with `prefix`, if there are any.
    ///
    /// Panics at a name that the docs lack, since a misspelt one would pass for a count of zero.
    #[track_caller]
    pub fn metric(&self, prefix: &str) -> Option<f64> {
        let name = prefix
            .split(['{', ' '])
            .next()
            .unwrap_or(prefix)
            .trim_end_matches("_count")
            .trim_end_matches("_sum");
        assert!(include_str!("../../../docs/metrics.md").contains(&format!("`{name}`")), "no metric {name}");
        let metrics = self.metrics();
        let series = metrics.lines().filter(|line| line.starts_with(prefix));
        series
            .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
            .reduce(|sum, value| sum + value)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() && !(self.is_quiet && self.is_running()) {
            eprintln!("{}", self.log_tail());
        }
        self.kill();
    }
}
