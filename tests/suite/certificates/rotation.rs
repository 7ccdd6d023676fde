//! Replacing certificates and replicas while the API server keeps calling.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use gatewright_api::Group;
use gatewright_testkit::chart::NAMESPACE;
use gatewright_testkit::{Cluster, Installation, Process, eventually};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use serde_json::json;

use super::{SECRET, bundles, count, endpoint_of, policy, stored};

struct Deployment<'a> {
    installation: &'a Installation,
    serving: Vec<Process>,
    draining: Vec<Process>,
}

impl Deployment<'_> {
    /// Replaces each replica, surging by one. A longer lifetime makes the stored certificate due.
    fn roll(&mut self, leaf_lifetime: &str, ca_lifetime: &str) {
        let settings = json!({
            // A certificate is checked only in a handshake, so connections are kept short.
            "server": {"maxConnectionAge": "200ms", "drainDelay": "3s"},
            "certificates": {"leafLifetime": leaf_lifetime, "caLifetime": ca_lifetime, "propagationDelay": "3s"},
        });
        let mut old = std::mem::take(&mut self.serving);
        for _ in 0..2 {
            let replica = self.installation.webhook_with(&settings).spawn();
            self.installation.serve(&replica);
            self.serving.push(replica);
            if let Some(leaving) = old.pop() {
                // As in a cluster, the Service learns of it only after the signal.
                leaving.signal("TERM");
                leaving.wait_for_log("draining");
                self.installation.service().remove(leaving.address());
                self.draining.push(leaving);
            }
        }
    }

    fn wait_until_replaced(&self, key: &str, before: &str) {
        let cluster = self.installation.cluster();
        eventually(&format!("{key} is replaced everywhere"), || {
            let (bundle, leaf) = (stored(cluster, "ca.crt"), stored(cluster, "tls.crt"));
            let serves_it = |replica| {
                let served = endpoint_of(cluster, replica)
                    .try_connect()
                    .ok()
                    .map(|connection| connection.certificate());
                served.is_some() && served == CertificateDer::from_pem_slice(leaf.as_bytes()).ok()
            };
            count(&bundle) == 1
                && !stored(cluster, key).contains(before)
                && bundles(cluster) == [bundle]
                && self.serving.iter().all(serves_it)
        });
    }
}

/// Ends the load, also when the test fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn no_call_fails_across_a_leaf_renewal_a_ca_rotation_a_deleted_secret_and_rolling_restarts() {
    let cluster = Cluster::start();
    cluster.install_crds(Group::Current);
    let installation = Installation::new(&cluster, &json!({}));
    let mut deployment =
        Deployment { installation: &installation, serving: Vec::new(), draining: Vec::new() };
    deployment.roll("1h", "24h");

    let stop = AtomicBool::new(false);
    let call_steadily = || {
        let (policy, mut replies) = (policy(), Vec::new());
        let policies = cluster.resource_of(&policy).dry_run();
        while !stop.load(Ordering::Relaxed) {
            let reply = policies.create(&policy);
            replies.push(if reply.is_ok() { Ok(()) } else { Err(reply.message().to_owned()) });
            thread::sleep(Duration::from_millis(20));
        }
        replies
    };
    let replies: Vec<_> = thread::scope(|scope| {
        let callers = [(); 3].map(|()| scope.spawn(call_steadily));
        let running = StopOnDrop(&stop);

        let (leaf, ca) = (stored(&cluster, "tls.crt"), stored(&cluster, "ca.crt"));
        deployment.roll("6h", "24h");
        deployment.wait_until_replaced("tls.crt", &leaf);
        assert_eq!(stored(&cluster, "ca.crt"), ca, "a leaf is renewed under the same CA");

        deployment.roll("6h", "240h");
        deployment.wait_until_replaced("ca.crt", &ca);

        let ca = stored(&cluster, "ca.crt");
        cluster.secrets(NAMESPACE).delete(SECRET).ok();
        deployment.wait_until_replaced("ca.crt", &ca);

        drop(running);
        callers.into_iter().flat_map(|caller| caller.join().unwrap()).collect()
    });
    let failures: Vec<_> = replies.iter().filter_map(|reply| reply.as_ref().err()).collect();
    println!("{} calls, {} failed", replies.len(), failures.len());
    assert!(replies.len() >= 50 && failures.is_empty(), "of {} calls: {failures:#?}", replies.len());

    // A replica that is still there waits for connections that the API server has left idle.
    cluster.stop_api_server();
    assert!(deployment.draining.iter().all(|replica| replica.wait().success()));
    installation.assert_nothing_forbidden();
}
