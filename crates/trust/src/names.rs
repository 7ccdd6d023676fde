//! The names and paths that end up in pods. Those that start with `nvcf` are NVCA's, so that either
//! injector recognises the other's work.

/// The container that makes a pod an LLM worker.
pub const WORKER: &str = "llm-worker";
pub(crate) const INSTALLER: &str = "nvcf-trust-bundle-install";
/// The init container whose image the installer uses with `trust.installer.source: init`.
pub(crate) const IMAGE_SOURCE: &str = "init";
pub(crate) const BUNDLE_VOLUME: &str = "nvcf-transport-trust-bundle";
pub(crate) const MERGED_VOLUME: &str = "nvcf-trust-merged-certs";
pub(crate) const CERT_PATH_VARIABLE: &str = "STARGATE_TLS_CERT_PATH";
pub(crate) const INSECURE_VARIABLE: &str = "STARGATE_QUIC_INSECURE";
/// An environment variable that only a worker made by NVCA has.
pub(crate) const NVCA_VARIABLE: &str = "INSTANCE_ID";

/// Where the installer mounts the two volumes, and the file that it uses in each.
pub(crate) const BUNDLE_DIR: &str = "/nvcf/trust";
pub(crate) const BUNDLE_FILE: &str = "nvcf-ca-bundle.pem";
pub(crate) const MERGED_DIR: &str = "/merged-certs";
pub(crate) const MERGED_FILE: &str = "ca-certificates.crt";
pub(crate) const SYSTEM_ROOTS: &str = "/etc/ssl/certs/ca-certificates.crt";

pub(crate) const OWN_COMMAND: [&str; 2] = ["/usr/local/bin/gatewright", "install-trust"];
pub(crate) const NVCA_COMMAND: &str = "/usr/bin/nvcf-trust-bundle-install";
pub(crate) const PIN_FLAG: &str = "--expected-fingerprint";

/// Marks injected pods, archived bundles, and the record of which bundle is configured.
pub const LABEL: &str = "gatewright.dev/trust";
/// The value of [`LABEL`] on a pod.
pub const INJECTED: &str = "injected";
pub(crate) const ARCHIVE: &str = "archive";
/// The value of [`LABEL`] on the ConfigMap that names the configured bundle.
pub const CURRENT: &str = "current";
/// Shows an injected pod's pin. It can be edited, so [`Pin`](crate::Pin) is read from the spec instead.
pub const FINGERPRINT_ANNOTATION: &str = "gatewright.dev/trust-fingerprint";
/// A pod opts out by setting this to `false`.
pub(crate) const INJECT_ANNOTATION: &str = "gatewright.dev/inject-trust";

pub(crate) const OS_LABEL: &str = "kubernetes.io/os";
pub(crate) const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// A field selector for the pods whose installer may still run.
pub const LIVE_PODS: &str = "status.phase!=Succeeded,status.phase!=Failed";
