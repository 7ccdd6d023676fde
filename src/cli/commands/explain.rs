use std::io::{Write, stdout};
use std::process::ExitCode;

use anyhow::bail;
use gatewright_k8s::{near_miss, quoted};
use gatewright_policy::{Effect, Rule, codes};

/// Print a rule's reason and remedy
#[derive(clap::Args)]
pub struct Args {
    /// The code in a finding's square brackets. Without one, all codes are listed
    code: Option<String>,
}

pub fn run(args: &Args) -> anyhow::Result<ExitCode> {
    let mut out = stdout().lock();
    let Some(given) = &args.code else {
        for (area, rules) in codes::AREAS {
            writeln!(out, "{area}")?;
            rules.iter().try_for_each(|rule| writeln!(out, "  {}", rule.code))?;
        }
        return Ok(ExitCode::SUCCESS);
    };
    let code = given.trim_matches(['[', ']']).to_lowercase();
    let Some(Rule { code, effect, reason, remedy }) = codes::find(&code) else {
        let meant = near_miss(&code, codes::all().map(|rule| rule.code));
        let hint = meant.map(|meant| format!(" Did you mean {}?", quoted(meant))).unwrap_or_default();
        bail!("no rule has the code {}.{hint} `gatewright explain` lists them all", quoted(given));
    };
    let effect = match effect {
        Effect::Warn => "a warning",
        _ if codes::files::ALL.iter().any(|rule| rule.code == *code) => "an error in a file",
        Effect::Deny => "an error; the webhook denies unless it runs in warn mode",
        Effect::Guard | Effect::Undecodable => "an error; the webhook denies in every mode",
    };
    writeln!(out, "{code}: {effect}\n\nReason: {reason}\nRemedy: {remedy}")?;
    Ok(ExitCode::SUCCESS)
}
