//! From the body of a request to the body of its answer, with no HTTP in between.

mod answer;
mod hook;
mod request;

use gatewright_api::Kind;
use gatewright_gpu::Placement;
use gatewright_k8s::Path;
use gatewright_policy::codes::request::{
    OVERLOADED, REQUEST_MALFORMED, REQUEST_TOO_LARGE, UNEXPECTED_RESOURCE,
};
use gatewright_policy::{
    Facts, Finding, Object, judge, judge_decoding, judge_policy_deletion, strategy_defaults,
};
use gatewright_trust::Injector;
use tokio::time::Instant;

use self::answer::Verdict;
pub use self::answer::{Answer, Outcome};
pub use self::hook::Hook;
use self::request::{Operation, Request, ReviewedKind, recover_uid};
use crate::facts::Cluster;

#[derive(Default)]
pub struct ReviewOptions {
    /// Turn spec and read-only denials into warnings.
    pub warn_only: bool,
    pub trust: Option<Injector>,
    pub placement: Option<Placement>,
}

pub struct Reviewer {
    options: ReviewOptions,
    cluster: Option<Cluster>,
}

impl Reviewer {
    pub fn new(options: ReviewOptions, cluster: Option<Cluster>) -> Self {
        Self { options, cluster }
    }

    /// Waits only when a rule needs a live read, and then not past `deadline`.
    pub async fn review(&self, hook: Hook, body: &[u8], deadline: Instant) -> Answer {
        // Placement is a hint, and must never keep a pod out.
        let refusal =
            |finding: Finding| if hook == Hook::Placement { Verdict::default() } else { finding.into() };
        match Request::read(body) {
            Ok(request) => {
                let verdict = self.decide(hook, &request, deadline).await.unwrap_or_else(refusal);
                verdict.answer(&request.uid, self.options.warn_only)
            }
            Err(finding) => refusal(finding).answer(&recover_uid(body), false),
        }
    }

    async fn decide(&self, hook: Hook, request: &Request<'_>, deadline: Instant) -> Result<Verdict, Finding> {
        let operation = request.operation()?;
        if !request.sub_resource.is_empty() {
            return Ok(Verdict::default());
        }
        Ok(match (request.reviewed_kind(hook.kind()), operation) {
            (ReviewedKind::Custom(kind), Operation::Write { new, old }) if hook.validates() => {
                match &self.cluster {
                    Some(cluster) => {
                        cluster.judge(kind, new, old, self.options.warn_only, deadline).await?.into()
                    }
                    None => judge(kind, new, old, &Facts::default()).into(),
                }
            }
            (ReviewedKind::Custom(kind), Operation::Write { new, old }) => mutate(kind, new, old),
            (ReviewedKind::Custom(kind), Operation::Delete(policy))
                if hook.validates() && kind.is_policy() =>
            {
                let users = match &self.cluster {
                    Some(cluster) => Some(Box::pin(cluster.users_of(kind, &policy.name, deadline)).await?),
                    None => None,
                };
                Vec::from_iter(judge_policy_deletion(kind, &policy.name, users.as_deref())).into()
            }
            (ReviewedKind::Pod, Operation::Write { new, old: None }) if hook.kind().is_none() => {
                self.mutate_pod(hook, new)
            }
            (ReviewedKind::Other, _) => UNEXPECTED_RESOURCE
                .at(Path::root(), format!("{} has no rules for this resource", hook.path()))
                .into(),
            _ => Verdict::default(),
        })
    }

    fn mutate_pod(&self, hook: Hook, pod: &Object<'_>) -> Verdict {
        match (hook, &self.options) {
            (Hook::Trust, ReviewOptions { trust: Some(injector), .. }) => {
                let mutation = injector.review(pod.text);
                Verdict { findings: mutation.findings, patch: mutation.patch }
            }
            (Hook::Placement, ReviewOptions { placement: Some(placement), .. }) => {
                placement.review(pod.text).into()
            }
            _ => Verdict::default(),
        }
    }
}

/// A NodeWright or Skyhook is never patched: a rewritten value would keep GitOps tools syncing for ever.
fn mutate(kind: Kind, new: &Object<'_>, old: Option<&Object<'_>>) -> Verdict {
    if kind.is_policy() {
        strategy_defaults(kind, new, old).map_or_else(Verdict::from, Verdict::from)
    } else {
        judge_decoding(kind, new, old).into()
    }
}

/// Why a request is answered without a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    TooLarge { limit: usize },
    Overloaded,
    ContentType,
    BodyTimeout,
}

/// A denial for a request of which at least the first bytes, which hold the `uid`, have been read.
pub fn refuse(body_prefix: &[u8], refusal: Refusal) -> Answer {
    let (rule, message) = match refusal {
        Refusal::TooLarge { limit } => {
            (&REQUEST_TOO_LARGE, format!("the review is larger than {limit} bytes"))
        }
        Refusal::Overloaded => (&OVERLOADED, "the webhook is overloaded".into()),
        Refusal::BodyTimeout => (&OVERLOADED, "the review did not arrive in time".into()),
        Refusal::ContentType => (&REQUEST_MALFORMED, "the content type is not application/json".into()),
    };
    Verdict::from(rule.at(Path::root(), message)).answer(&recover_uid(body_prefix), false)
}
