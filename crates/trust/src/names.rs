//! The names and paths that end up in pods. Those that start with `nvcf` are NVCA's, so that either
//! injector recognises the other's work.

/// The container that makes a pod an LLM worker.
pub const WORKER: &str = "llm-worker";
pub const INSTALLER: &str = "nvcf-trust-bundle-install";
/// The init container whose image the installer can borrow.
pub const LENDER: &str = "init";
pub const BUNDLE_VOLUME: &str = "nvcf-transport-trust-bundle";
pub const MERGED_VOLUME: &str = "nvcf-trust-merged-certs";
pub const CERT_PATH_VARIABLE: &str = "STARGATE_TLS_CERT_PATH";
pub const INSECURE_VARIABLE: &str = "STARGATE_QUIC_INSECURE";
/// Only a worker that NVCA made has it.
pub const NVCA_VARIABLE: &str = "INSTANCE_ID";

/// Where the installer mounts the two volumes, and the file that it uses in each.
pub const BUNDLE_DIR: &str = "/nvcf/trust";
pub const BUNDLE_FILE: &str = "nvcf-ca-bundle.pem";
pub const MERGED_DIR: &str = "/merged-certs";
pub const MERGED_FILE: &str = "ca-certificates.crt";
pub const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub const OWN_COMMAND: [&str; 2] = ["/usr/local/bin/gatewright", "install-trust"];
pub const NVCA_COMMAND: &str = "/usr/bin/nvcf-trust-bundle-install";
pub const PIN_FLAG: &str = "--expected-fingerprint";

/// Marks injected pods, archived bundles, and the record of which bundle is configured.
pub const LABEL: &str = "gatewright.dev/trust";
pub const INJECTED: &str = "injected";
pub const ARCHIVE: &str = "archive";
pub const CURRENT: &str = "current";
pub const FINGERPRINT_ANNOTATION: &str = "gatewright.dev/trust-fingerprint";
/// A pod opts out by setting this to `false`.
pub const INJECT_ANNOTATION: &str = "gatewright.dev/inject-trust";

pub const OS_LABEL: &str = "kubernetes.io/os";
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// A field selector for the pods whose installer may still run.
pub const LIVE_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";
