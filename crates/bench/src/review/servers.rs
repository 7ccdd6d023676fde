//! The servers under measurement.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use gatewright_api::Group;
use gatewright_testkit::{Process, Program, eventually, fixture, gatewright, tool, usage};

use super::shapes::Shape;

pub struct Server {
    pub name: &'static str,
    pub address: SocketAddr,
    pub group: Group,
    /// Where to post, for a server that does not have upstream's paths.
    pub path: Option<&'static str>,
    /// If so, the benchmark checks its verdicts.
    pub has_rules: bool,
    pid: u32,
    _process: Option<Process>,
}

impl Server {
    pub fn started(name: &'static str, address: SocketAddr, process: Process) -> Self {
        let pid = process.pid();
        Self {
            name,
            address,
            group: Group::Current,
            path: None,
            has_rules: true,
            pid,
            _process: Some(process),
        }
    }

    /// With default settings and a trust bundle. It makes the certificates that the others use too.
    pub fn standalone(certificates: &Path) -> Self {
        let listeners = ["serve", "--standalone", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"];
        let command = gatewright(&listeners).arg("--cert-dir").arg(certificates);
        let process = command.arg("--trust-bundle").arg(fixture("trust/bundle-ab.pem")).spawn();
        process.wait_ready();
        Self::started("Gatewright", process.address(), process)
    }

    pub fn floor(certificates: &Path) -> anyhow::Result<Self> {
        let process = Program::new(std::env::current_exe()?).arg("floor").arg(certificates).spawn();
        Ok(Self { has_rules: false, ..Self::started("Floor", process.address(), process) })
    }

    pub fn opa(certificates: &Path) -> anyhow::Result<Self> {
        let rules = certificates.join("baseline.rego");
        std::fs::write(&rules, include_str!("opa-baseline.rego"))?;
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let process = Program::new(tool("opa"))
            .args([
                "run",
                "--server",
                "--skip-version-check",
                "--log-level=error",
                "--addr",
                &address.to_string(),
            ])
            .arg("--tls-cert-file")
            .arg(certificates.join("tls.crt"))
            .arg("--tls-private-key-file")
            .arg(certificates.join("tls.key"))
            .arg(rules)
            .spawn();
        eventually("OPA listens", || TcpStream::connect(address).is_ok());
        Ok(Self { path: Some("/"), ..Self::started("OPA", address, process) })
    }

    pub fn peer(url: &str, pid: u32, group: Group) -> anyhow::Result<Self> {
        let address =
            url.trim_start_matches("https://").trim_end_matches('/').replace("localhost", "127.0.0.1");
        let address: SocketAddr = address.parse().context("the peer's URL must be https://ADDRESS:PORT")?;
        ensure!(
            address.ip().is_loopback(),
            "the peer must be on loopback, since its CPU time is read from /proc"
        );
        Ok(Self { name: "Peer", address, group, path: None, has_rules: true, pid, _process: None })
    }

    /// The other servers have no pod hook and no read-only rule, and OPA's rules cover packages only.
    pub fn serves(&self, shape: Shape) -> bool {
        match shape {
            Shape::Pod | Shape::Reapply => false,
            Shape::Policy => self.path.is_none(),
            _ => true,
        }
    }

    pub fn cpu_time(&self) -> anyhow::Result<Duration> {
        usage::cpu_time(self.pid).with_context(|| format!("{} has no process {}", self.name, self.pid))
    }

    /// `VmRSS` is the resident memory now, and `VmHWM` its peak.
    pub fn megabytes(&self, field: &str) -> anyhow::Result<f64> {
        let bytes = usage::memory(self.pid, field).with_context(|| format!("{} has ended", self.name))?;
        Ok(f64::from(u32::try_from(bytes / 1000)?) / 1000.0)
    }
}
