//! From the body of a request to the body of its answer, with no HTTP in between.

mod answer;
mod hook;
mod request;

use gatewright_api::Kind;
use gatewright_api::setting::InvalidSetting;
use gatewright_gpu::Placement;
use gatewright_k8s::Path;
use gatewright_policy::codes::request::{
    OVERLOADED, REQUEST_MALFORMED, REQUEST_TOO_LARGE, UNEXPECTED_RESOURCE,
};
use gatewright_policy::{
    Facts, Finding, Object, judge, judge_decoding, judge_policy_deletion, strategy_defaults,
};
use gatewright_settings::Settings;
use gatewright_settings::webhook::AdmissionMode;
use gatewright_trust::Injector;
use strum::IntoStaticStr;
use tokio::time::Instant;

use self::answer::Verdict;
pub(crate) use self::answer::{Answer, Outcome};
pub use self::hook::{Hook, Purpose};
use self::request::{Operation, Request, ReviewedKind, recover_uid};
use crate::webhook::facts::FactSource;

/// What decides on reviews. The default enforces the rules, patches no pod and knows no cluster.
#[derive(Default)]
pub struct Reviewer {
    warn_only: bool,
    trust: Option<Injector>,
    placement: Option<Placement>,
    pub(crate) cluster: Option<FactSource>,
}

impl Reviewer {
    /// Knows no cluster yet. Fails if the trust bundle cannot be loaded.
    pub fn new(settings: &Settings) -> Result<Self, InvalidSetting> {
        let trust = settings.trust.injector()?;
        if let Some(injector) = &trust {
            tracing::info!(fingerprint = %injector.fingerprint(), "injecting trust");
        }
        let warn_only = settings.admission.mode == AdmissionMode::Warn;
        Ok(Self { warn_only, trust, placement: settings.placement.placement(), cluster: None })
    }

    /// Waits only when a rule needs a live read, and then not past `deadline`.
    pub(crate) async fn review(&self, hook: Hook, body: &[u8], deadline: Instant) -> Answer {
        match Request::read(body) {
            Ok(request) => {
                let verdict = self.decide(hook, &request, deadline).await.unwrap_or_else(Verdict::from);
                verdict.answer(hook, &request.uid, self.warn_only)
            }
            Err(finding) => refuse(hook, body, finding),
        }
    }

    async fn decide(&self, hook: Hook, request: &Request<'_>, deadline: Instant) -> Result<Verdict, Finding> {
        let operation = request.operation()?;
        if !request.sub_resource.is_empty() {
            return Ok(Verdict::default());
        }
        Ok(match (request.reviewed_kind(hook.kind()), operation) {
            (ReviewedKind::Custom(kind), Operation::Write { new, old }) if hook.validates() => {
                let facts = match &self.cluster {
                    Some(cluster) => cluster.gather(kind, new, old, self.warn_only, deadline).await?,
                    None => Facts::default(),
                };
                judge(kind, new, old, &facts).into()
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
                .at(Path::root(), format!("{} has no rules for this resource", hook.path))
                .into(),
            _ => Verdict::default(),
        })
    }

    fn mutate_pod(&self, hook: Hook, pod: &Object<'_>) -> Verdict {
        match (hook.purpose, self) {
            (Purpose::InjectTrust, Self { trust: Some(injector), .. }) => {
                let mutation = injector.review(pod.text);
                Verdict { findings: mutation.findings, patch: mutation.patch }
            }
            (Purpose::HintPlacement, Self { placement: Some(placement), .. }) => {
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Refusal {
    TooLarge { limit: usize },
    Overloaded,
    ContentType,
    BodyTimeout,
}

impl From<Refusal> for Finding {
    fn from(refusal: Refusal) -> Self {
        let (rule, message) = match refusal {
            Refusal::TooLarge { limit } => {
                (&REQUEST_TOO_LARGE, format!("the review is larger than {limit} bytes"))
            }
            Refusal::Overloaded => (&OVERLOADED, "the webhook is overloaded".into()),
            Refusal::BodyTimeout => (&OVERLOADED, "the review did not arrive in time".into()),
            Refusal::ContentType => (&REQUEST_MALFORMED, "the content type is not application/json".into()),
        };
        rule.at(Path::root(), message)
    }
}

/// The answer to every request that gets no review. The body's first bytes are enough: they hold the `uid`.
pub(crate) fn refuse(hook: Hook, body_prefix: &[u8], why: Finding) -> Answer {
    Verdict::from(why).answer(hook, &recover_uid(body_prefix), false)
}
