//! A loopback /24 for each control plane.
//!
//! With addresses of its own a control plane can use fixed ports. Nothing races for a free port, and
//! a stopped API server finds its port again.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU8, Ordering};

/// Whoever listens on this port of a subnet's host owns the subnet, across processes too.
const CLAIM_PORT: u16 = 20_000;
/// The lower half of the subnet is for Services.
const HOST: u8 = 200;

/// A subnet is not taken again soon, since clients of its last owner may still be dialling it.
static NEXT: AtomicU8 = AtomicU8::new(0);

pub(crate) struct Subnet {
    host: Ipv4Addr,
    _claim: TcpListener,
}

impl Subnet {
    pub(crate) fn claim() -> Self {
        // Starting from the process id avoids the subnets of an earlier run whose servers are still being killed.
        let [first, ..] = std::process::id().to_le_bytes();
        let second = 100 + first % 100;
        (0..=u8::MAX)
            .find_map(|_| {
                let third = NEXT.fetch_add(1, Ordering::Relaxed);
                let host = Ipv4Addr::new(127, second, third, HOST);
                match TcpListener::bind((host, CLAIM_PORT)) {
                    Ok(claim) => Some(Self { host, _claim: claim }),
                    Err(error) if error.kind() == ErrorKind::AddrInUse => None,
                    Err(error) => panic!("the tests need all of 127.0.0.0/8, as on Linux: {error}"),
                }
            })
            .expect("a free loopback subnet")
    }

    pub(crate) fn address(&self, port: u16) -> SocketAddr {
        (self.host, port).into()
    }

    pub(crate) fn service_range(&self) -> String {
        let [first, second, third, _] = self.host.octets();
        format!("{first}.{second}.{third}.0/25")
    }
}
