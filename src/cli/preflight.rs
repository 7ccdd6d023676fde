//! Tells a cluster that predates the rename from one that is merely missing an object.

use std::time::Duration;

use anyhow::{anyhow, bail};
use gatewright_api::Group;
use gatewright_runtime::request::{describe, within};
use kube::Client;

const TIMEOUT: Duration = Duration::from_secs(30);

/// For commands that were given objects of the new group. A cluster with neither group passes.
pub async fn require_current_group(client: &Client) -> anyhow::Result<()> {
    let failed = |error| anyhow!("cannot discover the cluster's API groups: {}", describe(&error));
    let groups = within(TIMEOUT, client.list_api_groups()).await.map_err(failed)?.groups;
    let lists = |group: Group| groups.iter().any(|listed| listed.name == group.name());
    if lists(Group::Current) {
        // A group can be listed while its server is down. Only this one is asked, so no other can fail us.
        within(TIMEOUT, client.list_api_group_resources(Group::Current.api_version()))
            .await
            .map_err(failed)?;
    } else if lists(Group::Legacy) {
        bail!(
            "the cluster serves {} but not {}, which these objects need. Upgrade the operator to v0.18.0 or later, \
             or migrate with Gatewright, which starts with `gatewright crds nodewright`",
            Group::Legacy.name(),
            Group::Current.name()
        );
    }
    Ok(())
}
