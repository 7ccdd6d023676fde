//! Reaching the API server.

use std::path::PathBuf;
use std::time::Duration;

use gatewright_runtime::request::describe;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A last resort for a dead connection: every call has a shorter deadline of its own.
const READ_TIMEOUT: Duration = Duration::from_secs(70);

/// Why there is no client. It never quotes the kubeconfig, which may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// There is neither a kubeconfig nor a service account.
    #[error(
        "no cluster is configured: there is no kubeconfig and this is not a pod. \
         Pass --kubeconfig FILE or set KUBECONFIG"
    )]
    NoCluster,
    /// The kubeconfig is missing, broken or lacks the context.
    #[error("cannot use the kubeconfig: {0}")]
    Kubeconfig(String),
    /// The pod's token or CA cannot be read.
    #[error("cannot use the pod's service account: {0}")]
    ServiceAccount(String),
    /// The configuration was read, but its TLS or proxy settings do not work.
    #[error("cannot make a client for the cluster: {0}")]
    Client(String),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(match error {
            // The parser's own text quotes the lines around the fault, which may hold a token.
            KubeconfigError::Parse(_) => "it is not YAML in the kubeconfig format".to_owned(),
            other => other.to_string(),
        })
    }
}

// Which cluster to talk to.
#[expect(
    missing_docs,
    reason = "clap would show it in place of the help of each command that has these flags"
)]
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterArgs {
    /// Kubeconfig file [default: $KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterArgs {
    /// Makes no request. The client never retries by itself, so that callers keep their deadlines.
    pub async fn connect(&self) -> Result<Client, ConnectError> {
        let mut config = self.config().await?;
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        config.read_timeout = Some(READ_TIMEOUT);
        config.write_timeout = Some(READ_TIMEOUT);
        // Otherwise the time that a pooled connection lay idle would count against its next call.
        config.reset_reader_on_write = true;
        config.default_retry = false;
        Client::try_from(config).map_err(|error| ConnectError::Client(describe(&error)))
    }

    async fn config(&self) -> Result<Config, ConnectError> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let kubeconfig = match &self.kubeconfig {
            Some(path) => Kubeconfig::read_from(path)?,
            None => match Kubeconfig::read() {
                // A kubeconfig that was asked for, or is broken, is never replaced by the pod's service account.
                Err(error) if self.context.is_none() && is_unconfigured(&error) => return in_cluster(),
                read => read?,
            },
        };
        Ok(Config::from_custom_kubeconfig(kubeconfig, &options).await?)
    }
}

fn is_unconfigured(error: &KubeconfigError) -> bool {
    let named = std::env::var_os("KUBECONFIG").is_some_and(|value| !value.is_empty());
    !named && matches!(error, KubeconfigError::FindPath | KubeconfigError::ReadConfig(..))
}

/// Whether this process runs in a pod.
pub fn in_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

fn in_cluster() -> Result<Config, ConnectError> {
    if !in_pod() {
        return Err(ConnectError::NoCluster);
    }
    Config::incluster().map_err(|error| ConnectError::ServiceAccount(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_kubeconfig_is_not_quoted() {
        let error = Kubeconfig::from_yaml("users:\n- user: {token: hunter2\n  name: [").unwrap_err();
        assert!(!ConnectError::from(error).to_string().contains("hunter2"));
    }
}
