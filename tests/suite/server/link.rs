//! A way to the API server that can go silent, as behind a firewall that has forgotten its connections.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use gatewright_testkit::{Cluster, read_yaml};
use tempfile::NamedTempFile;

pub struct Link {
    is_silent: Arc<AtomicBool>,
    kubeconfig: NamedTempFile,
}

impl Link {
    pub fn to(cluster: &Cluster) -> Self {
        let config = read_yaml(cluster.kubeconfig()).remove(0);
        let url = config["clusters"][0]["cluster"]["server"].as_str().unwrap();
        let server: SocketAddr = url.trim_start_matches("https://").parse().unwrap();
        // The server's certificate is for its IP address.
        let listener = TcpListener::bind((server.ip(), 0)).unwrap();
        let link = Self { is_silent: Arc::default(), kubeconfig: NamedTempFile::new().unwrap() };
        let ours = listener.local_addr().unwrap().to_string();
        fs::write(link.kubeconfig(), config.to_string().replace(&server.to_string(), &ours)).unwrap();
        let is_silent = Arc::clone(&link.is_silent);
        thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let server = TcpStream::connect(server).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, is_silent) =
                        (from.try_clone().unwrap(), to.try_clone().unwrap(), Arc::clone(&is_silent));
                    thread::spawn(move || relay(from, to, &is_silent));
                }
            }
        });
        link
    }

    pub fn kubeconfig(&self) -> &Path {
        self.kubeconfig.path()
    }

    pub fn set_silent(&self, is_silent: bool) {
        self.is_silent.store(is_silent, Ordering::SeqCst);
    }
}

/// A connection that has lost bytes stays open, and never carries another.
fn relay(mut from: TcpStream, mut to: TcpStream, is_silent: &AtomicBool) {
    let (mut buffer, mut is_dead) = ([0; 4096], false);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        is_dead = is_dead || is_silent.load(Ordering::SeqCst) || to.write_all(&buffer[..length]).is_err();
    }
}
