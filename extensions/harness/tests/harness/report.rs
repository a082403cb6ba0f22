use std::collections::HashSet;

use foundry_harness::{
    Backing, Effective, Feature, FeatureReport, HarnessConfig, Requested, Workspace,
    describe_effective_defaults,
};
use foundry_runtime::testing::ScriptedClient;
use serde_json::json;

use crate::always_on::Offers;
use crate::combinations::supplied;
use crate::support::{config, selections};

fn row(config: &HarnessConfig, feature: Feature) -> FeatureReport {
    let rows = describe_effective_defaults(config).unwrap();
    rows.into_iter().find(|row| row.feature == feature).unwrap()
}

#[test]
fn every_feature_appears_once_and_each_switch_moves_its_own_row() {
    for switch in 0..13 {
        let config = supplied(selections(|index| index == switch), &ScriptedClient::new());
        let rows = describe_effective_defaults(&config).unwrap();
        let features: HashSet<_> = rows.iter().map(|row| row.feature).collect();
        assert_eq!((rows.len(), features.len()), (19, 19));
        for (index, row) in rows.iter().enumerate() {
            let expected = match index {
                _ if index == switch => (Requested::RequestedEnabled, Effective::Enabled),
                0..=12 => (Requested::RequestedDisabled, Effective::Disabled),
                13..=15 => (Requested::NotConfigurable, Effective::AlwaysOn),
                17 => (Requested::NotRequested, Effective::Enabled),
                _ => (Requested::NotRequested, Effective::Disabled),
            };
            assert_eq!((row.requested, row.effective), expected, "{row}");
            let compacts = matches!(row.feature, Feature::Compaction | Feature::HybridCompaction);
            let is_limited = row.effective == Effective::AlwaysOn || (compacts && index == switch);
            assert_eq!(row.limitation.is_some(), is_limited, "{row}");
            match &row.backing {
                Backing::Default(what) | Backing::CallerSupplied(what) => {
                    assert!(
                        !what.is_empty() && row.effective != Effective::Disabled,
                        "{row}"
                    );
                }
                _ => assert!(
                    row.effective == Effective::Disabled || matches!(index, 2 | 3),
                    "{row}"
                ),
            }
        }
    }
}

#[test]
fn rows_say_what_the_caller_supplied() {
    let config = config(on!(enable_agent_mode_provider))
        .file_access_store(Workspace::in_memory())
        .harness_instructions("")
        .provider(Offers("extra"));
    let expected = json!({
        "feature": "file_access",
        "requested": "requested_enabled",
        "effective": "enabled",
        "backing": { "caller_supplied": "files in memory" },
        "limitation": null,
    });
    assert_eq!(json!(row(&config, Feature::FileAccess)), expected);
    let line = |feature| row(&config, feature).to_string();
    assert_eq!(
        line(Feature::HarnessInstructions),
        "harness_instructions: disabled."
    );
    assert_eq!(
        line(Feature::AdditionalProviders),
        "additional_providers: enabled, with 1 provider."
    );
    assert_eq!(
        line(Feature::AgentMode),
        "agent_mode: enabled, by default with the modes `plan`, `execute`."
    );
}
