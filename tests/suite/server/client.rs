//! An HTTPS client that sends exactly the bytes it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use rustls::client::WantsClientCert;
use rustls::{ClientConfig, ClientConnection, ConfigBuilder, RootCertStore, StreamOwned};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::{Value, json};

pub const PATH: &str = "/validate-nodewright-nvidia-com-v1alpha1-nodewright?timeout=30s";
pub const UID: &str = "7e57";

/// The review of a valid NodeWright, with `padding` bytes in its status. The `uid` comes first,
/// as it does from the API server.
pub fn review(padding: usize) -> Vec<u8> {
    let object = json!({
        "apiVersion": "nodewright.nvidia.com/v1alpha1", "kind": "NodeWright", "metadata": {"name": "tune"},
        "spec": {"packages": {"tuning": {"version": "1.0.0", "image": "example.com/tuning"}}},
        "status": {"note": "PADDING"},
    });
    let group = json!({"group": "nodewright.nvidia.com", "version": "v1alpha1", "kind": "NodeWright", "resource": "nodewrights"});
    let request = format!(
        r#"{{"uid":"{UID}","kind":{group},"resource":{group},"operation":"CREATE","object":{object}}}"#
    );
    format!(r#"{{"kind":"AdmissionReview","apiVersion":"admission.k8s.io/v1","request":{request}}}"#)
        .replace("PADDING", &"x".repeat(padding))
        .into_bytes()
}

pub fn head(path: &str, length: usize) -> String {
    format!(
        "POST {path} HTTP/1.1\r\nHost: test\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

pub fn trusting(ca: &[u8]) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca).flatten());
    ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub host: &'static str,
    pub config: Arc<ClientConfig>,
}

impl Endpoint {
    pub fn new(address: SocketAddr, host: &'static str, ca: &[u8]) -> Self {
        Self { address, host, config: Arc::new(trusting(ca).with_no_client_auth()) }
    }

    pub fn try_connect(&self) -> io::Result<Connection> {
        let mut socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(Duration::from_mins(1)))?;
        let mut tls = ClientConnection::new(Arc::clone(&self.config), self.host.try_into().unwrap()).unwrap();
        tls.complete_io(&mut socket)?;
        Ok(Connection(BufReader::new(StreamOwned::new(tls, socket))))
    }

    pub fn connect(&self) -> Connection {
        self.try_connect().unwrap()
    }

    /// One ordinary review on a new connection.
    pub fn try_review(&self) -> io::Result<Reply> {
        self.try_connect()?.try_post(&review(0))
    }
}

pub struct Connection(BufReader<StreamOwned<ClientConnection, TcpStream>>);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub closes: bool,
    pub response: Value,
}

impl Connection {
    pub fn try_send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        self.0.get_mut().flush()
    }

    pub fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.try_send(bytes).unwrap();
        self
    }

    pub fn try_receive(&mut self) -> io::Result<Reply> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.0.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let header = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").unwrap().parse().unwrap()];
        self.0.read_exact(&mut body)?;
        Ok(Reply {
            status: head[9..12].parse().unwrap(),
            closes: header("connection: ") == Some("close"),
            response: serde_json::from_slice::<Value>(&body).unwrap_or_default()["response"].clone(),
        })
    }

    pub fn receive(&mut self) -> Reply {
        self.try_receive().unwrap()
    }

    pub fn try_post(&mut self, body: &[u8]) -> io::Result<Reply> {
        self.try_send(head(PATH, body.len()))?;
        self.try_send(body)?;
        self.try_receive()
    }

    pub fn post(&mut self, body: &[u8]) -> Reply {
        self.try_post(body).unwrap()
    }

    /// Waits for the server to close the connection without an answer.
    #[track_caller]
    pub fn assert_closed(&mut self) {
        let error = self.try_receive().unwrap_err();
        assert_ne!(error.kind(), io::ErrorKind::WouldBlock, "it stayed open");
    }

    pub fn certificate(&self) -> CertificateDer<'static> {
        self.0.get_ref().conn.peer_certificates().unwrap()[0].clone()
    }
}

impl Reply {
    pub fn is_allowed(&self) -> bool {
        self.status == 200 && self.response["uid"] == UID && self.response["allowed"] == true
    }

    #[track_caller]
    pub fn assert_allowed(&self) {
        assert!(self.is_allowed(), "{self:?}");
    }

    /// A verdict on the request as a whole, which travels in HTTP 200 like any other.
    #[track_caller]
    pub fn assert_denied(&self, status: u16, code: &str) {
        let Self { response, .. } = self;
        assert_eq!(
            (self.status, &response["uid"], &response["allowed"]),
            (200, &json!(UID), &json!(false)),
            "{self:?}"
        );
        let cause = &response["status"]["details"]["causes"][0];
        assert_eq!(
            (&response["status"]["code"], &cause["reason"]),
            (&json!(status), &json!(code)),
            "{self:?}"
        );
    }
}
