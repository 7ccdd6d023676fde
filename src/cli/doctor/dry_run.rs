//! Does a write really pass through the webhook? Only this check crosses the control plane's network.

use gatewright_api::Kind;
use gatewright_policy::codes::deployment_policy::POLICY_BUDGET;
use gatewright_trust::names::{FINGERPRINT_ANNOTATION, WORKER};
use http::header::{CONTENT_TYPE, WARNING};
use kube::Client;
use serde_json::{Value, json};

use super::registration::is_chart_name;
use super::report::Diagnosis;
use super::{Outcome, crds, read};

const PROBE: &str = "gatewright-doctor-";

/// What to do about a failed call, by a phrase in the API server's message.
const CAUSES: [(&str, &str); 6] = [
    ("x509", "The API server does not accept the certificate: see the certificate check."),
    (
        "tls: ",
        "The handshake failed. With certificates.clientCa, the API server must present a client certificate.",
    ),
    ("deadline exceeded", UNREACHABLE),
    ("i/o timeout", UNREACHABLE),
    ("Client.Timeout", UNREACHABLE),
    ("Address is not allowed", UNREACHABLE),
];
const UNREACHABLE: &str = "The control plane cannot reach the pods. Open webhook.port in its firewall and in any \
    NetworkPolicy, or set webhook.hostNetwork if pod addresses are not routable from it.";

/// The API server's answer to a dry run.
struct Answer {
    code: u16,
    /// The message of a refusal.
    refusal: String,
    /// The body and the warnings.
    text: String,
}

pub async fn check(client: &Client, injects_trust: bool) -> Outcome {
    let mut diagnoses = Vec::new();
    for kind in crds::served(client).await?.into_iter().filter(|kind| kind.is_policy()) {
        let path = format!("/apis/{}/{}", kind.group().api_version(), kind.plural());
        let answer = send(client, &path, &faulty_policy(kind)).await?;
        // A denial and, in warn mode, a warning both carry the rule's code.
        diagnoses.push(answer.diagnose(&kind.crd_name(), &format!("[{}]", POLICY_BUDGET.code), || {
            Diagnosis::fault(
                format!("a faulty object of {} was admitted unchecked", kind.crd_name()),
                "The webhook is not registered for it, or is down and fails open: see the other checks.",
            )
        }));
    }
    if injects_trust {
        let answer = send(client, "/api/v1/namespaces/default/pods", &worker_pod()).await?;
        diagnoses.push(answer.diagnose("pods", FINGERPRINT_ANNOTATION, || {
            Diagnosis::warning(
                "an LLM worker pod in the namespace default was not injected",
                "That is right if trust.namespaceSelector leaves it out. Otherwise see the other checks.",
            )
        }));
    }
    Ok(diagnoses)
}

fn faulty_policy(kind: Kind) -> Value {
    json!({
        "apiVersion": kind.group().api_version(),
        "kind": kind.name(),
        "metadata": {"generateName": PROBE},
        "spec": {"default": {"budget": {"count": 1, "percent": 1}, "strategy": {"fixed": {}}}},
    })
}

/// It passes every Pod Security level.
fn worker_pod() -> Value {
    let confined = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    json!({
        "metadata": {"generateName": PROBE},
        "spec": {
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "initContainers": [{"name": "init", "image": "localhost/probe", "securityContext": confined}],
            "containers": [{"name": WORKER, "image": "localhost/probe", "securityContext": confined}],
        },
    })
}

async fn send(client: &Client, path: &str, object: &Value) -> anyhow::Result<Answer> {
    let request = http::Request::post(format!("{path}?dryRun=All"))
        .header(CONTENT_TYPE, "application/json")
        .body(serde_json::to_vec(object)?.into())?;
    read::call(async {
        let (head, body) = client.send(request).await?.into_parts();
        let body = body.collect_bytes().await?;
        let status: Value = serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?;
        let warnings = head.headers.get_all(WARNING).iter().map(http::HeaderValue::as_bytes);
        Ok(Answer {
            code: head.status.as_u16(),
            refusal: status["message"].as_str().unwrap_or_default().to_owned(),
            text: warnings.chain([&*body]).map(String::from_utf8_lossy).collect(),
        })
    })
    .await
}

impl Answer {
    /// `marker` is what only our webhook puts into an answer.
    fn diagnose(&self, resource: &str, marker: &str, unmarked: impl FnOnce() -> Diagnosis) -> Diagnosis {
        let Self { code, refusal, text } = self;
        let named_after = |phrase: &str| refusal.split_once(phrase)?.1.split('"').next();
        if let Some(webhook) = named_after("failed calling webhook \"") {
            let remedy = match CAUSES.iter().find(|(phrase, _)| refusal.contains(phrase)) {
                _ if !is_chart_name(webhook) => {
                    "Restore that webhook, or delete its configuration if it is left over."
                }
                Some((_, remedy)) => remedy,
                None => "No replica answers: see the endpoints check.",
            };
            Diagnosis::fault(format!("writes of {resource} are blocked: {refusal}"), remedy)
        } else if text.contains(marker) {
            Diagnosis::ok(format!("the webhook answers for {resource}"))
        } else if *code < 300 {
            unmarked()
        } else if named_after("admission webhook \"").is_some() {
            Diagnosis::warning(
                format!("the test object for {resource} was refused for another reason: {refusal}"),
                "The API server shows one denial only. If it is another webhook's, see the other-webhooks check.",
            )
        } else {
            Diagnosis::unchecked(refusal)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_times_out_points_at_the_network() {
        let refusal = r#"Internal error occurred: failed calling webhook "policy.gatewright.dev": context deadline exceeded"#;
        let answer = Answer { code: 500, refusal: refusal.into(), text: String::new() };
        let expected = Diagnosis::fault(format!("writes of things are blocked: {refusal}"), UNREACHABLE);
        assert_eq!(answer.diagnose("things", "[mark]", || Diagnosis::ok("")), expected);
    }
}
