//! Ends this program's children and removes its files when it exits.
//!
//! Destructors do not run for statics or after SIGKILL. So two shells wait on pipes that only this
//! process holds, and clean up when the kernel closes them.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

struct Janitor {
    root: PathBuf,
    /// Leads the process group that every child joins.
    group_leader: Child,
    _sweeper: Child,
}

static JANITOR: LazyLock<Janitor> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("gatewright-").tempdir().expect("a temporary folder").keep();
    let after_exit = |script: &str| {
        Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "janitor"])
            .arg(&root)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts")
    };
    let group_leader = after_exit("kill -s KILL 0");
    let sweeper = after_exit(r#"sleep 1; rm -rf "$1""#);
    Janitor { root, group_leader, _sweeper: sweeper }
});

/// Makes the process that `command` starts end with this one.
pub(crate) fn adopt(command: &mut Command) -> &mut Command {
    command.process_group(JANITOR.group_leader.id().cast_signed())
}

/// A new, empty folder.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(&JANITOR.root).expect("a temporary folder")
}

/// A new, empty folder that stays until this program exits.
pub(crate) fn lasting_folder() -> PathBuf {
    scratch().keep()
}
