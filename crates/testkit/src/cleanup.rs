//! Ends this program's children and removes its files when it exits.
//!
//! Destructors do not run for statics or after SIGKILL. So two shells wait on pipes that only this
//! process holds, and clean up when the kernel closes them.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

struct Cleanup {
    root: PathBuf,
    /// Leads the process group that every child joins.
    group_leader: Child,
    _file_remover: Child,
}

static CLEANUP: LazyLock<Cleanup> = LazyLock::new(|| {
    let root = tempfile::Builder::new().prefix("gatewright-").tempdir().expect("a temporary folder").keep();
    let after_exit = |script: &str| {
        Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "cleanup"])
            .arg(&root)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts")
    };
    let group_leader = after_exit("kill -s KILL 0");
    let file_remover = after_exit(r#"sleep 1; rm -rf "$1""#);
    Cleanup { root, group_leader, _file_remover: file_remover }
});

/// Makes the process that `command` starts end with this one.
pub(crate) fn kill_on_exit(command: &mut Command) -> &mut Command {
    command.process_group(CLEANUP.group_leader.id().cast_signed())
}

/// A new, empty folder.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(&CLEANUP.root).expect("a temporary folder")
}

/// A new, empty folder that stays until this program exits.
pub(crate) fn kept_folder() -> PathBuf {
    scratch().keep()
}
