//! What a review costs our webhook, a server that does nothing, OPA and any other webhook.

pub mod attached;
pub mod floor;
mod load;
mod servers;
mod shapes;

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use gatewright_api::Group;

use self::load::{Call, Pace};
use self::servers::Server;
use self::shapes::{Generator, Shape};

/// Server CPU, latency and memory per review, beside the floor, OPA and another webhook
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    method: Method,
    /// Another webhook that serves upstream's paths on loopback, such as `https://127.0.0.1:9443`
    #[arg(long, requires = "peer_pid")]
    peer_url: Option<String>,
    /// The process id of that webhook
    #[arg(long, requires = "peer_url")]
    peer_pid: Option<u32>,
    /// Send that webhook the legacy group, if it serves no other
    #[arg(long, requires = "peer_url")]
    peer_legacy: bool,
}

#[derive(clap::Args)]
struct Method {
    /// Makes other reviews of the same shapes
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The length of each run
    #[arg(long, default_value_t = 2.0)]
    seconds: f64,
    /// Measure these shapes only
    #[arg(long, value_delimiter = ',')]
    shapes: Vec<Shape>,
}

impl Method {
    fn shapes(&self, usual: &[Shape]) -> Vec<Shape> {
        if self.shapes.is_empty() { usual.to_vec() } else { self.shapes.clone() }
    }

    fn call(&self, server: &Server, shape: Shape) -> Call {
        let (path, review) = Generator::new(self.seed, server.group).review(shape);
        Call { address: server.address, path: server.path.map_or(path, String::from), body: review.into() }
    }

    async fn load(&self, call: &Call, pace: Pace) -> anyhow::Result<load::Latencies> {
        load::run(call, pace, Duration::from_secs_f64(self.seconds)).await
    }

    /// The median of three runs for each server. They take turns, so that noise affects them alike.
    async fn costs(&self, servers: &[&Server], shape: Shape) -> anyhow::Result<Vec<Cost>> {
        let mut runs = vec![Vec::new(); servers.len()];
        for _ in 0..3 {
            for (server, runs) in servers.iter().zip(&mut runs) {
                let call = self.call(server, shape);
                let verdict = load::once(&call).await?;
                ensure!(
                    !server.has_rules || shape.is_expected(&verdict),
                    "{} answered {shape} with {verdict}",
                    server.name
                );
                let before = server.cpu_time()?;
                let calls = self.load(&call, Pace::Unthrottled).await?.count();
                let spent = server.cpu_time()?.saturating_sub(before);
                runs.push(Cost {
                    micros: spent.as_secs_f64() * 1e6 / calls,
                    per_second: calls / self.seconds,
                });
            }
        }
        let median = |mut runs: Vec<Cost>| {
            runs.sort_by(|left, right| left.micros.total_cmp(&right.micros));
            runs[1]
        };
        Ok(runs.into_iter().map(median).collect())
    }
}

/// Server CPU per review, and the rate that the server sustained.
#[derive(Clone, Copy)]
struct Cost {
    micros: f64,
    per_second: f64,
}

fn heading(title: &str, columns: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    let (method, certificates) = (&args.method, gatewright_testkit::scratch());
    let ours = Server::standalone(certificates.path());
    let idle = ours.megabytes("VmRSS")?;
    let floor = Server::floor(certificates.path())?;
    let mut rivals = vec![Server::opa(certificates.path())?];
    if let Some((url, pid)) = args.peer_url.as_ref().zip(args.peer_pid) {
        rivals.push(Server::peer(url, pid, if args.peer_legacy { Group::Legacy } else { Group::Current })?);
    }

    let mut columns = vec!["Shape", "KB", "Gatewright", "Floor"];
    columns.extend(rivals.iter().map(|rival| rival.name));
    heading("Server CPU per review in µs, with each one's ratio to Gatewright", &columns);
    let mut rates = Vec::new();
    for shape in method.shapes(Shape::value_variants()) {
        let supporting = rivals.iter().filter(|rival| rival.serves(shape));
        let servers: Vec<&Server> = [&ours, &floor].into_iter().chain(supporting).collect();
        let costs = method.costs(&servers, shape).await?;
        print!("| {shape} | {} | {:.1} |", method.call(&ours, shape).body.len() / 1000, costs[0].micros);
        for server in [&floor].into_iter().chain(&rivals) {
            match servers
                .iter()
                .position(|measured| measured.name == server.name)
                .map(|index| costs[index].micros)
            {
                Some(micros) => print!(" {micros:.1} ({:.2}×) |", micros / costs[0].micros),
                None => print!(" |"),
            }
        }
        println!();
        if servers.len() > 2 {
            let slowest = costs.last().context("no server was measured")?;
            rates.push((shape, servers[servers.len() - 1], slowest.per_second / 2.0));
        }
    }

    heading(
        "p99 latency in µs, at half the rate that the rival sustains",
        &["Shape", "Per second", "Gatewright", "Rival"],
    );
    for (shape, rival, rate) in rates {
        let ours = method.load(&method.call(&ours, shape), Pace::PerSecond(rate)).await?.micros(99);
        let theirs = method.load(&method.call(rival, shape), Pace::PerSecond(rate)).await?.micros(99);
        println!("| {shape} | {rate:.0} | {ours:.0} | {} {theirs:.0} ({:.1}×) |", rival.name, theirs / ours);
    }

    // A new process, so that the peak is that of fleet reviews and not of the largest shape.
    let restarted = Server::standalone(certificates.path());
    heading(
        "p99 latency of 200 small reviews a second, in µs",
        &["Server", "Alone", "Beside a flood of fleet reviews", "Peak MB"],
    );
    for server in [&restarted].into_iter().chain(&rivals) {
        let (small, fleet) = (method.call(server, Shape::Small), method.call(server, Shape::Fleet));
        let alone = method.load(&small, Pace::PerSecond(200.0)).await?.micros(99);
        let (beside, _) = tokio::try_join!(
            method.load(&small, Pace::PerSecond(200.0)),
            method.load(&fleet, Pace::Unthrottled)
        )?;
        println!(
            "| {} | {alone:.0} | {:.0} | {:.0} |",
            server.name,
            beside.micros(99),
            server.megabytes("VmHWM")?
        );
    }
    println!("\nGatewright idle: {idle:.1} MB resident");
    Ok(())
}
