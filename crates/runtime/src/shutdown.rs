//! Stopping on a signal, or after a task has panicked.

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::tasks::{Panicked, first_panic};

/// Which signal asked the program to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// SIGTERM, as the kubelet sends.
    Terminate,
    /// SIGINT, from someone who is waiting at a terminal.
    Interrupt,
}

/// Every reason to stop.
pub struct Shutdown {
    terminate: Signal,
    interrupt: Signal,
}

impl Shutdown {
    /// From now on a signal no longer kills the process.
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    /// Waits for the next signal. Once a task has panicked, it fails at once.
    pub async fn next(&mut self) -> Result<Stop, Panicked> {
        tokio::select! {
            _ = self.terminate.recv() => Ok(Stop::Terminate),
            _ = self.interrupt.recv() => Ok(Stop::Interrupt),
            panicked = first_panic() => Err(panicked),
        }
    }
}
