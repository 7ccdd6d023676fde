//! A standalone server in a folder of its own.

use std::fs;
use std::path::Path;

use gatewright_testkit::{Process, Program, gatewright, scratch};
use serde_json::Value;
use tempfile::TempDir;

use super::client::Endpoint;

pub fn serve_in(folder: &Path, settings: &Value) -> Program {
    fs::write(folder.join("settings.yaml"), settings.to_string()).unwrap();
    gatewright(&[
        "serve",
        "--standalone",
        "--config=settings.yaml",
        "--listen=127.0.0.1:0",
        "--admin-listen=127.0.0.1:0",
    ])
    .current_dir(folder)
}

pub struct Standalone {
    pub process: Process,
    pub endpoint: Endpoint,
    _folder: TempDir,
}

impl Standalone {
    pub fn start(settings: &Value) -> Self {
        let folder = scratch();
        let process = serve_in(folder.path(), settings).arg("--log-level=debug").spawn();
        let address = process.address();
        let endpoint =
            Endpoint::new(address, "localhost", &fs::read(folder.path().join("certs/ca.crt")).unwrap());
        Self { process, endpoint, _folder: folder }
    }
}

#[track_caller]
pub fn wait_for_metric(process: &Process, series: &str, value: u32) {
    gatewright_testkit::eventually(&format!("{series} is {value}"), || {
        let found = process.metric(series);
        if found == Some(value.into()) { Ok(()) } else { Err(found) }
    });
}
