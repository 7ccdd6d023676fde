//! Package dependencies as a Mermaid flowchart.

use std::fmt::Write;

use gatewright_api::Spec;

/// One box per object, with an arrow from each package to those that wait for it.
pub fn mermaid<'a>(objects: impl IntoIterator<Item = (&'a str, &'a Spec<'a>)>) -> String {
    let mut chart = "flowchart LR\n".to_owned();
    for (object, (name, spec)) in objects.into_iter().enumerate() {
        _ = writeln!(chart, "  subgraph o{object}[\"{}\"]", label(name));
        for (index, (name, package)) in spec.packages.iter().enumerate() {
            let interrupt =
                package.interrupt.as_ref().map(|interrupt| format!("<br>{}", label(&interrupt.kind)));
            let text = label(&format!("{name} {}", &*package.version));
            _ = writeln!(chart, "    o{object}p{index}[\"{text}{}\"]", interrupt.unwrap_or_default());
        }
        for (index, (_, package)) in spec.packages.iter().enumerate() {
            for (edge, (name, version)) in package.depends_on.iter().enumerate() {
                let is_met = spec.packages.get(name).is_some_and(|found| found.version == *version);
                _ = if let Some(found) = spec.packages.position(name).filter(|_| is_met) {
                    writeln!(chart, "    o{object}p{found} --> o{object}p{index}")
                } else {
                    let text = label(&format!("{name} {}", &**version));
                    writeln!(
                        chart,
                        "    o{object}p{index}m{edge}[\"{text}<br>missing\"] -.-> o{object}p{index}"
                    )
                };
            }
        }
        chart.push_str("  end\n");
    }
    chart
}

/// Mermaid reads HTML, Markdown and its own syntax in a label, but not in a numbered entity.
fn label(text: &str) -> String {
    let mut label = String::new();
    for character in text.chars() {
        if character.is_ascii_alphanumeric() || matches!(character, ' ' | '.' | '-') {
            label.push(character);
        } else {
            _ = write!(label, "#{};", u32::from(character));
        }
    }
    // An empty label is a syntax error.
    if label.is_empty() { " ".into() } else { label }
}
