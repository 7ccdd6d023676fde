//! Edge cases that a schema cannot suggest, and the values that a sample needs beside it.

use gatewright_testkit::fixture;
use serde_json::{Value, json};

use super::overlaid;
use super::walk::Expected;
use crate::chart::roots;

/// Tried on every number: at and past the ends of the programs' types.
pub const NUMBERS: [i64; 4] = [0, -1, 1 << 32, i64::MAX];

/// Tried on every string but a duration. Some are not text to one YAML reader or another.
const AWKWARD: [&str; 12] = ["a", "b", "", " ", "A b", "é: #\n'", "no", "null", "010", "0o7", "1e3", "inf"];
const DURATIONS: [&str; 7] = ["0s", "1ns", "1.5s", "2m", "2160h", "2562047h", "2562048h"];
/// Raw flags and a path inside the container, which the chart cannot vouch for. Only known texts are tried.
const UNCHECKED: [&str; 3] = ["webhook.extraArgs[]", "reconciler.extraArgs[]", "tracing.caFile"];

const ATTRIBUTE: &str = "gpu.gatewright.dev/device.index";
/// The fingerprint of `trust/root-a.pem`, and of `trust/bundle-ab.pem`.
const PIN_A: &str = "sha256:249f759f01163427b206f52abc17c6cb30f9eb1f2833fff09c99c76092686b44";
const PIN_AB: &str = "sha256:7198d8bc74fd6ececa9ad699c8f8b7ce1d35280f774353e359dfc17c2e483023";

fn owned<const N: usize>(texts: [&str; N]) -> Vec<String> {
    texts.map(String::from).into()
}

/// Texts that must render, and texts that must be refused.
fn known(name: &str) -> Option<(Vec<String>, Vec<String>)> {
    let long = |length: usize| "a".repeat(length);
    Some(match name {
        "duration" => (vec![], owned(["-1s", "1d", "30", ""])),
        "namespace" => (owned(["a", "0-a", &long(63)]), owned(["", "*", "A", "a.b", "-a", "a-", &long(64)])),
        "fullnameOverride" => (owned(["a", "", &long(52)]), owned(["1a", &long(53)])),
        "image.repository" => (owned(["a", "example.com:5000/a/b"]), owned(["a:1"])),
        "image.tag" => (owned(["1.0", "", &long(128)]), owned(["-a"])),
        "image.digest" => (owned([PIN_A, ""]), owned(["sha256:0"])),
        "certificates.clientCa.key" => (owned(["ca.crt", ".a", "a..b", "-"]), owned([".", "..", "a/b"])),
        "networkPolicy.apiServerCidrs[]" => (owned(["192.0.2.0/28", "2001:db8::/32"]), owned(["192.0.2.1"])),
        "quantities.<key>" => (owned(["cpu", "example.com/a"]), owned(["gpu"])),
        "reconciler.extraArgs[]" => (
            owned(["gpu-operator-namespace=a", "device-plugin-daemonset=a=b", "--dry-run"]),
            owned(["gpu-operator-namespace=", "a=b"]),
        ),
        "version" => (
            owned(["v0.17.0", "10.0.0", "1.2.3-rc.0.0a+01.b-c", "1.2.3--"]),
            owned(["", "latest", "1.2", "V1.2.3", "01.2.3", "1.2.3.4", "1.2.3-01", "1.2.3-", "1.2.3+"]),
        ),
        "tracing.endpoint" => (
            owned(["http://localhost", "http://127.0.0.1:4318/v1/traces", "http://a:b@[::1]:4318/?c#d"]),
            owned(["localhost:4318", "http://", "http:///a", "http://a b", "http://::1", "http://<host>"]),
        ),
        "trust.bundle" => bundles(),
        "trust.fingerprint" => (
            owned([PIN_A, &format!(" {}\n", PIN_A.to_uppercase()), ""]),
            owned([PIN_AB, &PIN_A[7..], "sha256:0"]),
        ),
        "trust.mountPath" => (
            owned(["/a", "/.a/..b/...", "/nvcf", "/nvcf/trusted", "/a b"]),
            owned(["a", "/", "/a/", "//a", "/a/./b", "/a/..", "/nvcf/trust", "/merged-certs/a"]),
        ),
        "trust.configMapName" => (owned(["a.b-c", &long(253)]), owned(["", "a..b", "a_b", &long(254)])),
        "trust.installer.image" => (owned(["example.com/a:1", "", " "]), owned(["a ", "a\u{a0}b"])),
        "inventory.managedNodes.labelKey" | "placement.topologyKey" => (
            owned(["A_b.c", " example.com/a\n", "", &format!("{}/{}", long(253), long(63))]),
            owned(["a/", "/a", "a/b/c", "A/b", "-a", &long(64), &format!("{}/a", long(254))]),
        ),
        "inventory.deviceApproval.selector.matchLabels.<key>"
        | "inventory.deviceApproval.selector.matchExpressions[].key" => {
            let all =
                ["index", "vendor", "device", "class", "product", "memoryMiB", "mig.capable", "mig.strategy"];
            (
                all.map(|it| format!("gpu.gatewright.dev/device.{it}")).into(),
                owned(["gpu.gatewright.dev/device.a"]),
            )
        }
        "webhook.extraArgs[]" => (owned(["--log-level=debug"]), vec![]),
        "tracing.caFile" => (owned([fixture("trust/root-a.pem").to_str().unwrap()]), owned([""])),
        _ => return None,
    })
}

fn bundles() -> (Vec<String>, Vec<String>) {
    let root = roots();
    let lines: Vec<&str> = root.lines().collect();
    let padded_to = |size: usize| root.clone() + &"\n".repeat(size - 2 * root.len()) + &root;
    let renders = vec![
        root.clone(),
        root.trim_end().to_owned(),
        format!("\u{feff}\n{}", root.replace('\n', " \r\n\r\n")),
        root.replacen('\n', "\nName: a\n  ", 1),
        padded_to(500 << 10),
    ];
    let refused = vec![
        format!("# Root A\n{root}"),
        format!("{root}text"),
        format!(" {root}"),
        root.replace('\n', "\r"),
        root.replace('\n', " "),
        root.replace("-----END CERTIFICATE-----", "") + &root,
        root.clone() + &root.replace("CERTIFICATE", "X509 CRL"),
        root.replace(lines[2], &"*".repeat(64)),
        root.replace(lines[2], ""),
        format!("{}\nYQ==\n{}\n", lines[0], lines[lines.len() - 1]),
        padded_to((500 << 10) + 1),
    ];
    (renders, refused)
}

/// The samples of a string with these bounds on its length, found by its path or else by `name`.
pub fn texts(path: &str, name: &str, has_pattern: bool, lengths: &[usize]) -> Vec<(Value, Expected)> {
    let known = known(path).or_else(|| known(name));
    assert!(known.is_some() || !has_pattern, "{name} has a pattern: add samples of its edges");
    let (renders, refused) = known.unwrap_or_default();
    let others = match name {
        "duration" => owned(DURATIONS),
        _ if UNCHECKED.contains(&path) => vec![],
        _ => owned(AWKWARD).into_iter().chain(lengths.iter().map(|length| "a".repeat(*length))).collect(),
    };
    let renders = renders.into_iter().map(|text| (text.into(), Expected::Renders));
    let refused = refused.into_iter().map(|text| (text.into(), Expected::Refused));
    renders.chain(others.into_iter().map(|text| (text.into(), Expected::Either))).chain(refused).collect()
}

/// `value` at a dotted path.
fn at(path: &str, value: Value) -> Value {
    path.rsplit('.').fold(value, |inner, key| json!({key: inner}))
}

fn approval(selector: &Value) -> Value {
    at("inventory.deviceApproval", json!({"mode": "Selector", "selector": selector}))
}

/// The other values with which each sample of a path is tried. It must render with at least one.
pub fn contexts(path: &str) -> Vec<Value> {
    let under = |start: &str| path.starts_with(start);
    let mut contexts = match path {
        "webhook.terminationGracePeriodSeconds" => {
            vec![at("server", json!({"drainDelay": "0s", "drainTimeout": "0s"}))]
        }
        "webhook.hostNetwork" => vec![at("webhook.port", json!(10260))],
        "server.drainDelay" | "server.drainTimeout" => {
            vec![at("webhook.terminationGracePeriodSeconds", json!(1_i64 << 34))]
        }
        "server.maxBodyBytes" => vec![json!({}), at("server.maxBufferedBytes", json!(1_i64 << 31))],
        "server.maxBufferedBytes" => vec![json!({}), at("server.maxBodyBytes", json!(1024))],
        "inventory.deviceApproval.mode" => {
            vec![json!({}), approval(&json!({"matchLabels": {ATTRIBUTE: "0"}}))]
        }
        "inventory.deviceApproval.selector.matchExpressions" => {
            vec![approval(&json!({"matchLabels": {ATTRIBUTE: "0"}}))]
        }
        _ if under("inventory.deviceApproval.selector") => vec![approval(&json!({}))],
        _ if under("inventory") => vec![at("inventory.enabled", json!(true))],
        _ if under("trust") || under("image") => vec![at("trust.bundle", roots().into())],
        _ if under("placement") => vec![at("placement.enabled", json!(true))],
        _ if under("tracing") => vec![at("tracing.endpoint", json!("http://localhost"))],
        _ if under("networkPolicy") => vec![at("networkPolicy.enabled", json!(true))],
        _ if under("certificates.clientCa") => vec![at("certificates.clientCa.configMap", json!("clients"))],
        _ if under("certificates.certManager.issuerRef") => {
            vec![at("certificates.certManager", json!({"enabled": true, "issuerRef": {"name": "a"}}))]
        }
        _ => vec![json!({})],
    };
    // A list's item needs its required fields.
    let item = |list: &str, item: &Value| {
        let mut parts = list.rsplit("[].");
        let innermost = at(parts.next().unwrap(), json!([item]));
        parts.fold(innermost, |inner, outer| at(outer, json!([inner])))
    };
    let fields = match path.rsplit_once("[].") {
        Some((list, _)) if list.ends_with("extraEnv") => vec![item(list, &json!({"name": "A"}))],
        Some((list, _)) if list.ends_with("matchExpressions") => vec![
            item(list, &json!({"key": ATTRIBUTE, "operator": "In", "values": ["0"]})),
            item(list, &json!({"key": ATTRIBUTE, "operator": "Exists"})),
        ],
        _ => return contexts,
    };
    let context = contexts.remove(0);
    fields.iter().map(|fields| overlaid(&context, fields)).collect()
}

/// Values that must render, values just past them, and what the refusal must say.
pub fn limits() -> Vec<(Value, Value, &'static str)> {
    let pair = |path: &'static str, within: Value, past: Value| (at(path, within), at(path, past), path);
    let duration = |path, within: &str, past: &str| pair(path, within.into(), past.into());
    let lifetimes = |leaf: &str| at("certificates", json!({"propagationDelay": "1s", "leafLifetime": leaf}));
    let pinned = |pin: &str| {
        let other = std::fs::read_to_string(fixture("trust/root-b.pem")).unwrap();
        at("trust", json!({"bundle": format!("{other}{}{other}", roots()), "fingerprint": pin}))
    };
    vec![
        pair("server.maxBodyBytes", json!(63 << 20), json!((63 << 20) + 1)),
        pair("server.maxBufferedBytes", json!(33 << 20), json!((33 << 20) - 1)),
        duration("server.handshakeTimeout", "1ns", "0.1ns"),
        duration("server.headerTimeout", "1ns", "0h0s"),
        duration("server.bodyTimeout", "1ns", "0s"),
        duration("server.idleTimeout", "1m60s", "119999ms"),
        duration("server.maxConnectionAge", "9223372036854775807ns", "9223372036854775808ns"),
        duration("certificates.propagationDelay", "1000ms", "999ms"),
        duration("certificates.propagationDelay", "240h", "240h1ns"),
        duration("certificates.leafLifetime", "9m", "539s"),
        duration("certificates.leafLifetime", "87600h", "87600h1ns"),
        duration("certificates.caLifetime", "2160h", "2159h"),
        (lifetimes("9s"), lifetimes("8999ms"), "certificates.leafLifetime"),
        duration("migration.legacyCleanupDelay", "0s", "2562048h"),
        duration("inventory.resyncPeriod", "0s", "1ns"),
        duration("inventory.resyncPeriod", "1s", "999ms"),
        pair("inventory.managedNodes.labelKey", json!("a"), json!("gpu.gatewright.dev/approved")),
        (approval(&json!({"matchLabels": {ATTRIBUTE: "0"}})), approval(&json!({})), "use Automatic"),
        (pinned(PIN_AB), pinned(PIN_A), PIN_AB),
    ]
}
