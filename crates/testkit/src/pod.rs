//! Stands in for the kubelet: turns a Deployment's container into a local command.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::cleanup;
use crate::files::{self, elements, text, write};
use crate::program::{self, Program};

const SETTINGS_FLAG: &str = "--config=";

/// The container's command, with its volumes written to a folder, `settings` merged into its settings
/// file and its listeners moved to free loopback ports. `find` gets a volume's source by kind and name.
pub(crate) fn command(deployment: &Value, settings: &Value, find: impl Fn(&str, &str) -> Value) -> Program {
    let pod = &deployment["spec"]["template"]["spec"];
    let container = &pod["containers"][0];

    let root = cleanup::kept_folder().display().to_string();
    let mounts: Vec<&str> = elements(&container["volumeMounts"])
        .iter()
        .map(|mount| {
            let volume = elements(&pod["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            let path = text(&mount["mountPath"]);
            project(volume.expect("the mounted volume"), Path::new(&format!("{root}{path}")), &find);
            path
        })
        .collect();
    let relocate = |content: &str| {
        mounts
            .iter()
            .fold(content.to_owned(), |content, path| content.replace(path, &format!("{root}{path}")))
    };

    let args: Vec<String> = elements(&container["args"]).iter().map(|arg| relocate(text(arg))).collect();
    let file =
        Path::new(args.iter().find_map(|arg| arg.strip_prefix(SETTINGS_FLAG)).expect("a settings file"));
    if mounts.len() > 1 || settings.as_object().is_some_and(|changes| !changes.is_empty()) {
        let mut merged = files::yaml(&relocate(&files::read(file))).remove(0);
        json_patch::merge(&mut merged, settings);
        write(file.to_owned(), merged.to_string());
    }

    let name =
        text(&container["command"][0]).strip_prefix("/usr/local/bin/").expect("a program of the image");
    let listeners = ["--listen=", "--admin-listen="]
        .into_iter()
        .filter(|flag| args.iter().any(|arg| arg.starts_with(flag)))
        .map(|flag| format!("{flag}127.0.0.1:0"));
    let command = Program::new(program::built(name)).args(&args).args(listeners);
    let literals = elements(&container["env"]).iter().filter(|variable| variable["value"].is_string());
    literals.fold(command, |command, variable| command.env(text(&variable["name"]), text(&variable["value"])))
}

/// Writes the keys of a ConfigMap or Secret volume as files.
fn project(volume: &Value, folder: &Path, find: impl Fn(&str, &str) -> Value) {
    fs::create_dir_all(folder).expect("a mount point");
    let secret = volume["secret"]["secretName"].as_str();
    let source = match secret {
        Some(name) => find("Secret", name),
        None => find("ConfigMap", text(&volume["configMap"]["name"])),
    };
    for (key, value) in source["data"].as_object().into_iter().flatten() {
        let content = match secret {
            Some(_) => BASE64_STANDARD.decode(text(value)).expect("base64"),
            None => text(value).into(),
        };
        write(folder.join(key), content);
    }
}
