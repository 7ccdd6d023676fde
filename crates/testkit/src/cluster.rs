//! A control plane: etcd, kube-apiserver and, on request, kube-controller-manager.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use gatewright_api::{Group, crd};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::api::Api;
use crate::audit::{self, AuditEvent};
use crate::cleanup::scratch;
use crate::credentials::{ADMINISTRATOR, CONTROLLERS, Credentials};
use crate::files::{elements, text, write};
use crate::forwarder::Forwarder;
use crate::process::Process;
use crate::program::{Program, tool};
use crate::resource::name_of;
use crate::snapshot;
use crate::subnet::Subnet;
use crate::waiting::{eventually, eventually_within};

// Below the ephemeral range, and away from the ports of a real control plane on the same machine.
const API_PORT: u16 = 20_443;
const ETCD_PORT: u16 = 20_379;
const ETCD_PEER_PORT: u16 = 20_380;

/// Many control planes may be starting at once on few cores.
const START_TIMEOUT: Duration = Duration::from_mins(3);

const API_SERVER_FLAGS: [&str; 17] = [
    "--tls-cert-file=tls.crt",
    "--tls-private-key-file=tls.key",
    "--token-auth-file=tokens.csv",
    "--authorization-mode=RBAC",
    "--service-account-issuer=https://gatewright.test",
    "--service-account-key-file=signer.pub",
    "--service-account-signing-key-file=signer.key",
    "--audit-policy-file=audit-policy.json",
    "--audit-log-path=audit.log",
    "--audit-log-maxsize=10000",
    "--allow-privileged=true",
    "--profiling=false",
    "--max-requests-inflight=2000",
    "--max-mutating-requests-inflight=1000",
    // Endpoints may not be loopback addresses.
    "--endpoint-reconciler-type=none",
    // As on OpenShift, so that the chart's RBAC is tested against the stricter check.
    "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
    "--disable-admission-plugins=ServiceAccount",
];

/// A real control plane on loopback. It derefs to the administrator's [`Api`], and ends with its last
/// clone.
#[derive(Clone)]
pub struct Cluster(Arc<ControlPlane>);

struct ControlPlane {
    // Fields drop in this order: clients before their servers, and the subnet and folder last.
    controllers: Mutex<Vec<Process>>,
    api_server: Mutex<Option<Process>>,
    etcd: Mutex<Process>,
    administrator: Api,
    credentials: Credentials,
    flags: Vec<String>,
    subnet: Subnet,
    folder: TempDir,
}

fn start_etcd(subnet: &Subnet, folder: &TempDir, data: &str) -> Process {
    let url = format!("http://{}", subnet.address(ETCD_PORT));
    Program::new(tool("etcd"))
        .current_dir(folder.path())
        .args(["--data-dir", data, "--unsafe-no-fsync", "--heartbeat-interval=50", "--election-timeout=250"])
        .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
        .arg(format!("--listen-peer-urls=http://{}", subnet.address(ETCD_PEER_PORT)))
        .spawn()
        .quiet()
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.0.administrator
    }
}

impl Cluster {
    /// Returns once the API server is ready. There are no CRDs and no controllers yet.
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Starts with more `--name=value` flags for the API server, which replace ours of the same name.
    /// `--disable-admission-plugins=` turns the admission of service accounts on.
    pub fn start_with(extra_flags: &[&str]) -> Self {
        let (subnet, folder) = (Subnet::claim(), scratch());
        let (address, etcd) = (subnet.address(API_PORT), Mutex::new(start_etcd(&subnet, &folder, "etcd")));

        let credentials = Credentials::create(folder.path(), address.ip());
        write(folder.path().join("audit-policy.json"), audit::policy().to_string());
        let is_replaced =
            |flag: &str| extra_flags.iter().any(|extra| extra.split('=').next() == flag.split('=').next());
        let defaults = API_SERVER_FLAGS.iter().filter(|flag| !is_replaced(flag));
        let mut flags: Vec<String> = defaults.chain(extra_flags).map(ToString::to_string).collect();
        flags.extend([
            format!("--etcd-servers=http://{}", subnet.address(ETCD_PORT)),
            format!("--bind-address={}", address.ip()),
            format!("--advertise-address={}", address.ip()),
            format!("--secure-port={API_PORT}"),
            format!("--service-cluster-ip-range={}", subnet.service_range()),
        ]);

        let token = credentials.token(ADMINISTRATOR);
        let cluster = Self(Arc::new(ControlPlane {
            controllers: Mutex::default(),
            api_server: Mutex::default(),
            etcd,
            administrator: Api::new(address, &credentials.certificate, ADMINISTRATOR, &token, "default"),
            credentials,
            flags,
            subnet,
            folder,
        }));
        cluster.start_api_server();
        cluster.create_namespace("default");
        cluster.create_namespace("kube-system");
        cluster
    }

    /// Starts the API server after [`Self::stop_api_server`], and waits until it is ready.
    pub fn start_api_server(&self) {
        let mut slot = self.0.api_server.lock();
        assert!(slot.is_none(), "the API server is running");
        let program = Program::new(tool("kube-apiserver")).current_dir(self.0.folder.path());
        // Less frequent garbage collection makes it start faster.
        let process = program.args(&self.0.flags).env("GOGC", "300").spawn().quiet();
        eventually_within(START_TIMEOUT, "the API server is ready", || {
            self.0.etcd.lock().assert_running();
            process.assert_running();
            let reply = self.read("/readyz");
            if reply.is_ok() { Ok(()) } else { Err(reply) }
        });
        *slot = Some(process);
    }

    /// Kills the API server. etcd keeps the objects.
    pub fn stop_api_server(&self) {
        self.0.api_server.lock().take();
    }

    /// Backs etcd up, calls `act`, and restores the backup, so that resource versions go back.
    pub fn undo(&self, act: impl FnOnce()) {
        let ControlPlane { etcd, subnet, folder, .. } = &*self.0;
        etcd.lock().signal("STOP");
        Program::new("cp").current_dir(folder.path()).args(["-a", "etcd", "backup"]).run().ok();
        etcd.lock().signal("CONT");
        act();
        self.stop_api_server();
        etcd.lock().kill();
        *etcd.lock() = start_etcd(subnet, folder, "backup");
        self.start_api_server();
    }

    /// Starts some of kube-controller-manager's controllers. Install CRDs first: the garbage collector looks
    /// for new kinds only every 30 seconds.
    pub fn start_controllers(&self, names: &[&str]) {
        let identity = self.identity(CONTROLLERS, &self.0.credentials.token(CONTROLLERS), "default");
        let process = Program::new(tool("kube-controller-manager"))
            .arg("--kubeconfig")
            .arg(identity.kubeconfig())
            .args(["--secure-port=0", "--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500"])
            .arg(format!("--controllers={}", names.join(",")))
            .spawn()
            .quiet();
        self.0.controllers.lock().push(process);
    }

    fn identity(&self, user: &str, token: &str, namespace: &str) -> Api {
        Api::new(self.0.subnet.address(API_PORT), &self.0.credentials.certificate, user, token, namespace)
    }

    /// The identity of a service account, which is created if need be.
    pub fn service_account(&self, namespace: &str, name: &str) -> Api {
        let accounts = self.resource("v1", "ServiceAccount").namespace(namespace);
        accounts.ensure(name);
        let request = json!({"metadata": {"name": name}, "spec": {"expirationSeconds": 86_400}});
        let grant = accounts.subresource("token").create(&request).ok();
        let user = format!("system:serviceaccount:{namespace}:{name}");
        let account = self.identity(&user, text(&grant["status"]["token"]), namespace);
        eventually("the token is accepted", || account.read("/api").is_ok());
        account
    }

    /// Installs the two CRDs of a group, as `gatewright crds` prints them.
    pub fn install_crds(&self, group: Group) {
        self.apply_crds(&crd::for_group(group));
    }

    /// Applies CRDs and waits until their kinds are served.
    pub fn apply_crds(&self, definitions: &[Value]) {
        for definition in definitions {
            self.apply(definition).ok();
        }
        for definition in definitions {
            self.wait_until_served(definition);
        }
    }

    pub(crate) fn wait_until_served(&self, definition: &Value) {
        let spec = &definition["spec"];
        for version in elements(&spec["versions"]).iter().filter(|version| version["served"] == true) {
            let root = format!("/apis/{}/{}", text(&spec["group"]), text(&version["name"]));
            let plural = text(&spec["names"]["plural"]);
            eventually(&format!("{} is served", name_of(definition)), || {
                elements(&self.read(&root).body["resources"]).iter().any(|entry| entry["name"] == plural)
                    && self.read(&format!("{root}/{plural}?limit=1")).is_ok()
            });
        }
    }

    /// Recreates saved objects, owners first, with their status, generations and field managers.
    pub fn load_snapshot(&self, objects: &[Value]) {
        snapshot::load(self, objects);
    }

    /// Does kube-proxy's job for an existing Service.
    pub(crate) fn service(&self, namespace: &str, name: &str) -> Forwarder {
        let service = self.resource("v1", "Service").namespace(namespace).get(name);
        let address =
            format!("{}:{}", text(&service["spec"]["clusterIP"]), service["spec"]["ports"][0]["port"]);
        Forwarder::listen(address.parse().expect("a cluster IP and a port"))
    }

    /// The requests answered so far, but for the control plane's own and the administrator's reads.
    pub fn audit(&self) -> Vec<AuditEvent> {
        audit::read(&self.0.folder.path().join("audit.log"))
    }

    /// An identity's accepted writes, leaving out Leases.
    pub fn writes_by(&self, identity: &Api) -> Vec<AuditEvent> {
        let mut events = self.audit();
        events
            .retain(|event| event.user == identity.user() && event.is_write() && event.resource != "leases");
        events
    }
}
