//! A way to the API server that can be slow, or go silent, as behind a firewall that has forgotten its connections.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, thread};

use gatewright_testkit::{Cluster, read_yaml};
use tempfile::NamedTempFile;

#[derive(Default)]
struct State {
    is_silent: AtomicBool,
    delay_seconds: AtomicU64,
}

pub struct Link {
    state: Arc<State>,
    kubeconfig: NamedTempFile,
}

impl Link {
    pub fn to(cluster: &Cluster) -> Self {
        let config = read_yaml(cluster.kubeconfig()).remove(0);
        let url = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let server: SocketAddr = url.trim_start_matches("https://").parse().unwrap();
        // The server's certificate is for its IP address.
        let listener = TcpListener::bind((server.ip(), 0)).unwrap();
        let link = Self { state: Arc::default(), kubeconfig: NamedTempFile::new().unwrap() };
        let ours = listener.local_addr().unwrap().to_string();
        fs::write(link.kubeconfig(), config.to_string().replace(&server.to_string(), &ours)).unwrap();
        let state = Arc::clone(&link.state);
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let Ok(server) = TcpStream::connect(server) else { continue };
                for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)] {
                    let (from, to, state) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&state));
                    thread::spawn(move || relay(from, to, is_request, &state));
                }
            }
        });
        link
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub fn set_silent(&self, is_silent: bool) {
        self.state.is_silent.store(is_silent, Ordering::SeqCst);
    }

    pub fn delay_requests(&self, seconds: u64) {
        self.state.delay_seconds.store(seconds, Ordering::SeqCst);
    }
}

/// A connection that has lost bytes stays open, and never carries another.
fn relay(mut from: TcpStream, mut to: TcpStream, is_request: bool, state: &State) {
    let (mut buffer, mut is_dead) = ([0; 4096], false);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if is_request {
            thread::sleep(Duration::from_secs(state.delay_seconds.load(Ordering::SeqCst)));
        }
        is_dead =
            is_dead || state.is_silent.load(Ordering::SeqCst) || to.write_all(&buffer[..length]).is_err();
    }
    if !is_dead {
        _ = to.shutdown(Shutdown::Both);
    }
}
