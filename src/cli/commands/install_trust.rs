use std::process::ExitCode;

use gatewright_k8s::{printable, quoted};
use gatewright_trust::Installation;

const USAGE: &str = "\
Usage: gatewright install-trust --expected-fingerprint sha256:HEX [OPTIONS]

Options:
  --expected-fingerprint TEXT  What the trust bundle's fingerprint must be
  --system-bundle FILE         System roots; blank for none [default: /etc/ssl/certs/ca-certificates.crt]
  --trust-bundle FILE          The bundle to check and add [default: /nvcf/trust/nvcf-ca-bundle.pem]
  --output-bundle FILE         Where to write both [default: /merged-certs/ca-certificates.crt]";
const BAD_USAGE: u8 = 2;

/// Merge the trust bundle with the system roots, inside an injected pod
#[derive(clap::Args)]
#[command(disable_help_flag = true, override_help = USAGE)]
pub struct Args {
    // This command stands in for NVCA's installer, so its flags follow Go's rules and not clap's.
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<String>,
}

pub fn run(args: &Args) -> ExitCode {
    match parse(&args.words).map(|installation| installation.run()) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(error)) => {
            eprintln!("install trust bundle: {}", printable(&error.to_string()));
            ExitCode::FAILURE
        }
        Err(problem) => {
            eprintln!("{}{USAGE}", problem.map(|line| line + "\n\n").unwrap_or_default());
            ExitCode::from(BAD_USAGE)
        }
    }
}

/// A flag has one or two dashes, and its value follows `=` or a space. The first word that is no flag
/// ends the list. A request for help is an error without a message.
fn parse(words: &[String]) -> Result<Installation, Option<String>> {
    let mut installation = Installation::default();
    let mut words = words.iter().map(String::as_str);
    while let Some(flag) = words.next().and_then(without_dashes) {
        let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let field = match name {
            "system-bundle" => &mut installation.system_bundle,
            "trust-bundle" => &mut installation.trust_bundle,
            "output-bundle" => &mut installation.output_bundle,
            "expected-fingerprint" => &mut installation.expected_fingerprint,
            "h" | "help" => return Err(None),
            _ => return Err(Some(format!("unknown flag {}", quoted(name)))),
        };
        attached.or_else(|| words.next()).ok_or_else(|| format!("--{name} needs a value"))?.clone_into(field);
    }
    if installation.expected_fingerprint.trim().is_empty() {
        return Err(Some("--expected-fingerprint is required".to_owned()));
    }
    Ok(installation)
}

fn without_dashes(word: &str) -> Option<&str> {
    word.strip_prefix("--").or_else(|| word.strip_prefix('-')).filter(|flag| !flag.is_empty())
}
