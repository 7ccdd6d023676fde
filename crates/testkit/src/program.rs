//! Commands to run, cut off from the developer's own clusters and proxies.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::process::Process;
use crate::{cleanup, files};

/// Variables that would lead a program away from loopback or change its settings.
const UNSET: [&str; 10] = [
    "KUBERNETES_SERVICE_HOST",
    "KUBERNETES_SERVICE_PORT",
    "HELM_KUBECONTEXT",
    "HELM_KUBEAPISERVER",
    "HELM_NAMESPACE",
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "LEGACY_CLEANUP_DELAY",
];

/// A command that has not started yet. It has no cluster until it is given a `KUBECONFIG`.
#[must_use]
pub struct Program {
    command: Command,
    stdin: Option<Vec<u8>>,
}

/// The exit code and output of a command.
#[derive(Debug)]
#[must_use]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    /// Invalid UTF-8 is replaced.
    pub stdout: String,
    /// Invalid UTF-8 is replaced.
    pub stderr: String,
}

/// The `gatewright` that was built with this program.
pub fn gatewright(args: &[&str]) -> Program {
    Program::new(built("gatewright")).args(args)
}

/// `helm` without a cluster.
pub fn helm(args: &[&str]) -> Program {
    Program::new(tool("helm")).args(args)
}

pub(crate) fn built(name: &str) -> PathBuf {
    let this = env::current_exe().expect("this program has a path");
    // The benchmark binary is in the programs' folder, and test binaries are one folder below.
    let found = this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built: run cargo without --package"))
}

/// A Kubernetes program, from `KUBEBUILDER_ASSETS`, `PATH` or where `scripts/tools` installs it.
pub fn tool(name: &str) -> PathBuf {
    let folders = ["KUBEBUILDER_ASSETS", "PATH"].into_iter().filter_map(env::var_os);
    // The kubectl beside the API server has its version.
    let beside_server = (name == "kubectl").then(|| tool("kube-apiserver").with_file_name(""));
    beside_server
        .into_iter()
        .chain(folders.flat_map(|list| env::split_paths(&list).collect::<Vec<_>>()))
        .chain([files::repository().join(".tools/bin")])
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is missing: put it on PATH, or run scripts/tools to install it"))
}

impl Program {
    /// Inherits the environment, except for variables that select a cluster or a proxy, or change a setting.
    pub fn new(path: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(path);
        for name in UNSET {
            command.env_remove(name);
        }
        command.env("KUBECONFIG", "/nonexistent/kubeconfig");
        Self { command, stdin: None }
    }

    /// As [`Command::arg`].
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    /// As [`Command::args`].
    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// As [`Command::env`].
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// As [`Command::current_dir`].
    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// Without this, the standard input is empty.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Runs the command to its end.
    pub fn run(self) -> Finished {
        let output = self.prepare().output().expect("the program starts");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Finished { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    /// Starts the command, with both of its output streams in one log.
    pub fn spawn(self) -> Process {
        Process::start(self.prepare())
    }

    fn prepare(mut self) -> Command {
        let stdin = self.stdin.map_or_else(Stdio::null, |input| {
            let folder = cleanup::scratch();
            File::open(files::write(folder.path().join("stdin"), input)).expect("the input opens").into()
        });
        cleanup::kill_on_exit(&mut self.command).stdin(stdin);
        self.command
    }
}

impl Finished {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert!(self.code == Some(0), "exit code {:?}\n{}{}", self.code, self.stdout, self.stderr);
        self.stdout
    }

    /// The standard error of a command that must have failed.
    #[track_caller]
    pub fn failed(self) -> String {
        assert!(self.code != Some(0), "unexpected success\n{}{}", self.stdout, self.stderr);
        self.stderr
    }
}
