//! Stands in for kube-proxy.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;

use crate::waiting::{RUNTIME, wait_for};

type Backends = Arc<Mutex<VecDeque<SocketAddr>>>;

/// Hands each new connection to the next backend. As with a Service, a connection stays with its
/// backend after that has been removed, and one that a backend refuses is not tried elsewhere.
pub struct Forwarder {
    backends: Backends,
    task: Option<JoinHandle<()>>,
}

impl Forwarder {
    pub(crate) fn listen(address: SocketAddr) -> Self {
        let listener = wait_for(TcpListener::bind(address))
            .unwrap_or_else(|error| panic!("cannot listen on {address}: {error}"));
        let backends = Backends::default();
        let task = RUNTIME.spawn(accept(listener, Arc::clone(&backends)));
        Self { backends, task: Some(task) }
    }

    pub(crate) fn add(&self, backend: SocketAddr) {
        self.backends.lock().push_back(backend);
    }

    /// Stops sending it new connections.
    pub fn remove(&self, backend: SocketAddr) {
        self.backends.lock().retain(|other| *other != backend);
    }

    pub(crate) fn backends(&self) -> Vec<SocketAddr> {
        self.backends.lock().iter().copied().collect()
    }
}

impl Drop for Forwarder {
    /// Waits until the port is free, so that the next forwarder can take it.
    fn drop(&mut self) {
        if let Some(task) = self.task.take() {
            task.abort();
            drop(wait_for(task));
        }
    }
}

async fn accept(listener: TcpListener, backends: Backends) {
    loop {
        let (client, _) = listener.accept().await.expect("a connection");
        let mut queue = backends.lock();
        if let Some(backend) = queue.pop_front() {
            queue.push_back(backend);
            #[expect(clippy::disallowed_methods, reason = "only the two programs supervise their tasks")]
            tokio::spawn(relay(client, backend));
        }
    }
}

async fn relay(mut client: TcpStream, backend: SocketAddr) -> io::Result<(u64, u64)> {
    let mut server = TcpStream::connect(backend).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await
}
