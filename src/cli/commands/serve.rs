use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;

use gatewright_cluster::ClusterArgs;
use gatewright_runtime::logs;
use gatewright_settings::Settings;

use crate::webhook::server;

/// Run the admission webhook
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// Settings file, in YAML. Flags take precedence
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Address for reviews, over HTTPS [default: 127.0.0.1:8443]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Address for /healthz, /readyz and /metrics, over HTTP [default: 127.0.0.1:8080]
    #[arg(long, value_name = "ADDR")]
    admin_listen: Option<SocketAddr>,
    /// Serving certificate and its chain, in PEM. Reloaded when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// CA certificates, in PEM, to inject into LLM worker pods
    #[arg(long, value_name = "FILE")]
    trust_bundle: Option<PathBuf>,
    /// Use no cluster. Rules that need one admit, with a warning
    #[arg(long, conflicts_with_all = ["kubeconfig", "context"])]
    standalone: bool,
    /// Where a standalone server without --tls-cert keeps the CA and certificate that it makes
    #[arg(long, value_name = "DIR", default_value = "certs", requires = "standalone")]
    cert_dir: PathBuf,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    logs: logs::LogArgs,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let settings = Settings::load(args.config.as_deref(), |settings| {
        settings.trust.bundle_flag.clone_from(&args.trust_bundle);
        settings.server.listen = args.listen.unwrap_or(settings.server.listen);
        settings.server.admin_listen = args.admin_listen.unwrap_or(settings.server.admin_listen);
        if args.tls_cert.is_some() {
            settings.certificates.cert_file.clone_from(&args.tls_cert);
            settings.certificates.key_file.clone_from(&args.tls_key);
            settings.certificates.secret = None;
        }
    })?;
    logs::init(args.logs);
    server::run(server::Options {
        settings,

        cluster: (!args.standalone).then(|| args.cluster.clone()),
        cert_dir: args.cert_dir.clone(),
    })?;
    Ok(ExitCode::SUCCESS)
}
