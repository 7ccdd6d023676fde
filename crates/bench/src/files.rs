//! The commands that read only files.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::ensure;
use gatewright_testkit::{Program, gatewright, scratch};

/// Time `check` and `migrate` on one file, on many, and on one large file
#[derive(clap::Args)]
pub struct Args {
    /// How many objects: as that many files, and as one file
    #[arg(long, default_value_t = 5000)]
    files: usize,
    /// Runs of each command, of which the median counts
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

/// The median wall time of a command that must succeed and print `expected`.
pub fn median(runs: u16, expected: &str, command: impl Fn() -> Program) -> anyhow::Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..runs {
        let (program, started) = (command(), Instant::now());
        let finished = program.run();
        times.push(started.elapsed());
        let did_its_work = finished.stdout.contains(expected) || finished.stderr.contains(expected);
        ensure!(finished.code == Some(0) && did_its_work, "expected {expected:?}: {}", finished.stderr);
    }
    times.sort();
    Ok(times[times.len() / 2])
}

/// A Skyhook of one to five packages, 2 KB on average. Each gets a deprecation warning, which is printed.
pub fn manifest(number: usize) -> String {
    let mut text = format!(
        "# Pool {number}\napiVersion: skyhook.nvidia.com/v1alpha1\nkind: Skyhook\nmetadata:\n  name: pool-{number}\n  \
         annotations:\n    skyhook.nvidia.com/pause: \"false\"\nspec:\n  interruptionBudget:\n    percent: 10\n  \
         nodeSelectors:\n    matchLabels:\n      kubernetes.io/os: linux\n  packages:\n"
    );
    let names = ["driver", "kernel", "network", "runtime", "sysctl"];
    for (position, name) in names.iter().enumerate().take(number % names.len() + 1) {
        _ = write!(
            text,
            "    {name}:\n      version: 1.0.0\n      image: registry.example.com/packages/{name}\n      \
             interrupt:\n        type: reboot\n      configInterrupts:\n        \"*.conf\": {{type: service, services: [kubelet]}}\n      \
             resources: {{cpuRequest: 500m, cpuLimit: 2, memoryRequest: 256Mi, memoryLimit: 1Gi}}\n      \
             env:\n      - name: POOL\n        value: \"{number}\"\n      configMap:\n        {name}.conf: |\n"
        );
        for setting in 0..6 {
            _ = writeln!(text, "          {name}.setting_{setting} = {}", number * setting);
        }
        if position > 0 {
            _ = writeln!(text, "      dependsOn:\n        {}: 1.0.0", names[position - 1]);
        }
    }
    text
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let folder = scratch();
    let [one, many, large] = ["one.yaml", "many", "large.yaml"].map(|name| folder.path().join(name));
    let texts: Vec<String> = (0..args.files).map(manifest).collect();
    fs::create_dir(&many)?;
    for (number, text) in texts.iter().enumerate() {
        fs::write(many.join(format!("{number}.yaml")), text)?;
    }
    fs::write(&one, manifest(2))?;
    fs::write(&large, texts.join("---\n"))?;

    println!(
        "| Input | check | check -o sarif | migrate | migrate --diff |\n| --- | --- | --- | --- | --- |"
    );
    let kilobytes = fs::metadata(&large)?.len() / 1000;
    for (input, path, objects) in [
        ("1 file".to_owned(), &one, 1),
        (format!("{} files", args.files), &many, args.files),
        (format!("1 file of {kilobytes} KB"), &large, args.files),
    ] {
        let time = |words: &[&str], expected: &str| median(args.runs, expected, || command_on(words, path));
        let times = [
            time(&["check"], &format!("Checked {objects} object"))?,
            time(&["check", "-o", "sarif"], "legacy-deprecated")?,
            time(&["migrate"], "kind: NodeWright")?,
            time(&["migrate", "--diff"], "+kind: NodeWright")?,
        ];
        println!("| {input} | {} |", times.map(|time| format!("{time:.1?}")).join(" | "));
    }
    let written =
        median(1, &format!("Rewrote {} of", args.files), || command_on(&["migrate", "--write"], &many))?;
    println!("\nmigrate --write on {} files, each synced to disk: {written:.1?}", args.files);
    Ok(())
}

fn command_on(words: &[&str], path: &Path) -> Program {
    gatewright(words).arg(path)
}
