//! A stand-in kubelet on loopback that answers `exec` with prepared output, and runs nothing.
//!
//! The API server turns a client's WebSocket into SPDY, of which this speaks just enough.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use rustls_pki_types::PrivatePkcs8KeyDer;
use serde_json::json;

const UPGRADE: &[u8] = b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\
    X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n";
const SYN_STREAM: [u8; 4] = [0x80, 3, 0, 1];
const SYN_REPLY: [u8; 4] = [0x80, 3, 0, 2];
const FIN: u8 = 1;
/// Opens the zlib stream that all header blocks of a connection share.
const ZLIB_HEADER: [u8; 2] = [0x78, 1];
/// A count of zero headers as a stored block, then a flush.
const NO_HEADERS: [u8; 14] = [0, 4, 0, 0xfb, 0xff, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff];

#[derive(Default)]
struct Script {
    /// By pod: the output and the exit code.
    answers: HashMap<String, (String, u8)>,
    /// The path and query of each request.
    requests: Vec<String>,
}

pub struct Kubelet {
    pub port: u16,
    script: Arc<Mutex<Script>>,
}

impl Kubelet {
    pub fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config =
            ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_safe_default_protocol_versions()
                .and_then(|builder| {
                    builder.with_no_client_auth().with_single_cert(vec![identity.cert.into()], key.into())
                });
        let config = Arc::new(config.unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let kubelet = Self { port: listener.local_addr().unwrap().port(), script: Arc::default() };
        let script = Arc::clone(&kubelet.script);
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let stream = StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), socket);
                let script = Arc::clone(&script);
                thread::spawn(move || serve(BufReader::new(stream), &script));
            }
        });
        kubelet
    }

    pub fn answer(&self, pod: &str, output: &str, exit_code: u8) {
        self.script.lock().unwrap().answers.insert(pod.to_owned(), (output.to_owned(), exit_code));
    }

    pub fn requests_for(&self, pod: &str) -> Vec<String> {
        let script = self.script.lock().unwrap();
        script.requests.iter().filter(|request| pod_of(request) == pod).cloned().collect()
    }
}

/// From `/exec/<namespace>/<pod>/<container>`.
fn pod_of(request: &str) -> &str {
    request.split('/').nth(3).unwrap()
}

fn serve(
    mut peer: BufReader<StreamOwned<ServerConnection, TcpStream>>,
    script: &Mutex<Script>,
) -> io::Result<()> {
    let head: Vec<String> =
        (&mut peer).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let request = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?;
    let (output, exit_code) = {
        let mut script = script.lock().unwrap();
        script.requests.push(request.to_owned());
        script.answers.get(pod_of(request)).cloned().unwrap_or_default()
    };
    peer.get_mut().write_all(UPGRADE)?;

    // The client opens the status stream first, then standard output.
    let status_stream = accept_stream(&mut peer, &ZLIB_HEADER)?;
    let output_stream = accept_stream(&mut peer, &[])?;
    let status = match exit_code {
        0 => json!({"status": "Success"}),
        code => json!({
            "status": "Failure",
            "reason": "NonZeroExitCode",
            "details": {"causes": [{"reason": "ExitCode", "message": code.to_string()}]},
        }),
    };
    for (stream, data) in [(output_stream, output), (status_stream, status.to_string())] {
        for chunk in data.as_bytes().chunks(16 << 10) {
            send_frame(peer.get_mut(), stream, 0, chunk)?;
        }
        send_frame(peer.get_mut(), stream, FIN, &[])?;
    }
    io::copy(&mut peer, &mut io::sink()).map(drop)
}

/// Waits for the client to open a stream, and returns its id.
fn accept_stream(peer: &mut BufReader<impl Read + Write>, preamble: &[u8]) -> io::Result<[u8; 4]> {
    loop {
        let mut header = [0; 8];
        peer.read_exact(&mut header)?;
        let mut payload = vec![0; u32::from_be_bytes([0, header[5], header[6], header[7]]) as usize];
        peer.read_exact(&mut payload)?;
        if header[..4] == SYN_STREAM {
            let id = *payload.first_chunk().unwrap();
            send_frame(peer.get_mut(), SYN_REPLY, 0, &[&id, preamble, &NO_HEADERS].concat())?;
            return Ok(id);
        }
    }
}

fn send_frame(peer: &mut impl Write, start: [u8; 4], flags: u8, payload: &[u8]) -> io::Result<()> {
    let [_, length @ ..] = u32::try_from(payload.len()).unwrap().to_be_bytes();
    peer.write_all(&[&start[..], &[flags], &length, payload].concat())
}
