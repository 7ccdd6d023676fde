//! What a process has used, from `/proc`. `None` means that there is no such process.

use std::time::Duration;

/// Linux reports CPU time in ticks of this length on every architecture that we run on.
const TICK: Duration = Duration::from_millis(10);

/// In bytes. `VmRSS` is the resident memory now, and `VmHWM` its peak.
pub fn memory(pid: u32, field: &str) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"))?;
    Some(kibibytes.trim().parse::<u64>().ok()? * 1024)
}

/// User and system time so far.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let user_and_system = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(TICK * user_and_system.map(|ticks| ticks.parse::<u32>().ok()).sum::<Option<u32>>()?)
}
