//! What only start-up can check. The registries are filled as generated code fills them.

use std::sync::Arc;

use foundry_runtime::__private::{
    AgentDecl, ConditionDecl, Declarations, HandoffDecl, TopologyDecl, TypeKey, WorkflowDecl,
};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::*;

use crate::support::*;

struct Local;
struct Foreign;

impl DeclaredAgent for Foreign {
    const NAME: &'static str = "foreign";
}

fn declared<T: 'static>(name: &str) -> AgentDecl {
    let options = AgentOptions::new(name);
    AgentDecl {
        key: TypeKey::of::<T>(),
        options,
        handoffs: Vec::new(),
        conditions: Vec::new(),
    }
}

fn registry(origin: &'static str, agent: AgentDecl) -> Registry {
    let topology = TopologyDecl::Handoff { entry: agent.key };
    let workflows = vec![WorkflowDecl {
        name: origin,
        topology,
    }];
    Declarations {
        origin,
        functions: Vec::new(),
        agents: vec![agent],
        steps: Vec::new(),
        workflows,
    }
    .into_registry()
}

fn error(registries: impl IntoIterator<Item = Registry>) -> String {
    let builder = registries
        .into_iter()
        .fold(builder(&ScriptedClient::new()), FoundryBuilder::registry);
    builder.build().unwrap_err().to_string()
}

#[test]
fn two_crates_cannot_publish_one_agent_name() {
    let both = [
        registry("a", declared::<Local>("same")),
        registry("b", declared::<Foreign>("same")),
    ];
    assert!(error(both).starts_with("`same` is the name of more than one agent"));
}

#[tokio::test]
async fn an_agent_of_a_registry_that_was_not_added_is_named() {
    let mut local = declared::<Local>("local");
    local.handoffs.push(HandoffDecl {
        target: TypeKey::of::<Foreign>(),
        when: None,
    });
    assert!(error([registry("a", local)]).contains("Foreign` is in no registry"));

    let foundry = builder(&ScriptedClient::new()).build().unwrap();
    let error = foundry.agent::<Foreign>().run("go").await.unwrap_err();
    assert!(error.to_string().starts_with("`foreign` is in no registry"));
}

#[tokio::test]
async fn a_type_never_stands_for_another_crates_agent_of_its_name() {
    let client = ScriptedClient::new().script("foreign", ["local"]);
    let foundry = builder(&client)
        .registry(registry("a", declared::<Local>("foreign")))
        .agent_middleware::<Foreign>(middleware::TokenBudget::per_turn(0))
        .build()
        .unwrap();
    let error = foundry.agent::<Foreign>().run("go").await.unwrap_err();
    assert!(error.to_string().starts_with("`foreign` is in no registry"));
    let namesake = foundry.agent_named("foreign").unwrap();
    assert_eq!(namesake.run("go").await.unwrap().text(), "local");
}

#[test]
fn a_condition_that_is_invalid_or_listens_to_nobody_fails_the_build() {
    let mut local = declared::<Local>("local");
    let condition = |make| ConditionDecl {
        group_chats_only: false,
        workflow: None,
        make,
    };
    local
        .conditions
        .push(condition(|| Err("no pattern".to_owned())));
    local.conditions.push(condition(|| {
        Ok(Arc::new(
            KeywordTerminationCondition::new("OK").for_agent("Local"),
        ))
    }));
    assert_eq!(
        error([registry("a", local)]),
        "2 things need setting up:\n- a termination condition is invalid: no pattern\n\
         - a termination condition is invalid: it listens to `Local`, which is no agent's published name; \
         did you mean `local`?"
    );
}

#[tokio::test]
async fn a_replaced_agent_takes_its_place_in_workflows() {
    let (old, new) = (
        ScriptedClient::new(),
        ScriptedClient::new().script("local", ["new"]),
    );
    let foundry = builder(&old)
        .registry(registry("a", declared::<Local>("local")))
        .build()
        .unwrap();
    let foundry = foundry.replace_agent(agent(&new, "local")).unwrap();
    assert_eq!(
        foundry
            .workflow_named("local")
            .unwrap()
            .run("go")
            .await
            .unwrap()
            .text(),
        "new"
    );
    let unknown = foundry.agent_named("nobody").unwrap_err();
    assert_eq!(
        unknown.to_string(),
        "`nobody` does not name exactly one of these: `local`"
    );
}

#[test]
fn a_declared_condition_is_checked_against_the_tools_that_its_agents_end_up_with() {
    let mut local = declared::<Local>("local");
    local.conditions.push(ConditionDecl {
        group_chats_only: false,
        workflow: None,
        make: || Ok(Arc::new(ToolCallTerminationCondition::new("approve"))),
    });
    let builder = builder(&ScriptedClient::new()).registry(registry("a", local));
    let foundry = builder.provide(7_u8).build().unwrap();
    let codes = |foundry: &Foundry| Vec::from_iter(foundry.warnings().iter().map(|w| w.code));
    assert_eq!(codes(&foundry), ["FDRYRS025", "FDRYRS019"]);

    let agent = foundry.agent_named("local").unwrap();
    let agent = agent.with_tool(tool("approve", 0, Ok("ok"))).unwrap();
    assert_eq!(codes(&foundry.replace_agent(agent).unwrap()), ["FDRYRS025"]);
}
