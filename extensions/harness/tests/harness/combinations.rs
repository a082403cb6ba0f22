use foundry_harness::hybrid::TrimOldest;
use foundry_harness::{
    HarnessConfig, HarnessFeatureSelections, LoopEvaluator, Skill, Skills, Workspace,
};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{StopReason, WebSearch};

use crate::support::{NAME, Ran, Searching, agent, call, hybrid, selections};

/// A configuration with what these features need, and a tool `look`.
pub(crate) fn supplied(on: HarnessFeatureSelections, client: &ScriptedClient) -> HarnessConfig {
    let own = agent(Searching(client.clone(), WebSearch::Hosted));
    let mut config = HarnessConfig::new(own.clone(), on).tool(Ran::default().tool("look"));
    if on.enable_agent_skills {
        config = config.skills(Skills::new().skill(Skill::new("a", "A.", "").unwrap()));
    }
    if on.enable_background_agents {
        config = config.background_agent(own);
    }
    if on.enable_compaction {
        config = config
            .max_context_window_tokens(1000)
            .max_output_tokens(100);
    }
    if on.enable_file_memory {
        config = config.file_memory_store(Workspace::in_memory());
    }
    if on.enable_hybrid_compaction {
        config = config.hybrid_compaction(hybrid(TrimOldest, 50_000));
    }
    if on.enable_loop_evaluation {
        config = config.loop_evaluator(LoopEvaluator::completion_marker("Done"));
    }
    config
}

fn expected_tools(on: HarnessFeatureSelections) -> Vec<String> {
    let background = "start_task wait_for_first_completion get_task_results get_all_tasks \
                      continue_task clear_completed_task cancel_task";
    let families = [
        (true, "", "look"),
        (
            on.enable_todo_provider,
            "todos_",
            "add complete remove get_remaining get_all",
        ),
        (on.enable_agent_mode_provider, "mode_", "get set"),
        (
            on.enable_file_memory,
            "file_memory_",
            "write read delete ls grep replace replace_lines",
        ),
        (
            on.enable_agent_skills,
            "",
            "load_skill read_skill_resource run_skill_script",
        ),
        (
            on.enable_background_agents,
            "background_agents_",
            background,
        ),
    ];
    let mut tools = Vec::new();
    for (_, prefix, names) in families.into_iter().filter(|family| family.0) {
        tools.extend(names.split(' ').map(|name| format!("{prefix}{name}")));
    }
    tools.sort();
    tools
}

#[tokio::test]
async fn all_8192_construct_finish_a_turn_and_offer_exactly_their_tools() {
    for bits in 0..1_u32 << 13 {
        let on = selections(|index| bits >> index & 1 == 1);
        let client = ScriptedClient::new().script(NAME, [call("look"), "Done.".into()]);
        let harness = supplied(on, &client).build().unwrap();
        let result = harness.run("Go.").await.unwrap();
        assert_eq!(
            (result.text(), result.stop_reason()),
            ("Done.", &StopReason::Completed)
        );
        let [_, request] = &client.requests()[..] else {
            panic!("{on:?}")
        };
        let mut offered = request.tool_names();
        offered.sort_unstable();
        assert_eq!(offered, expected_tools(on), "{on:?}");
        assert_eq!(request.web_search, on.enable_web_search, "{on:?}");
        for (is_on, heading) in [
            (on.enable_todo_provider, "## Todos"),
            (on.enable_agent_mode_provider, "## Modes"),
            (on.enable_file_memory, "## Memory"),
            (on.enable_agent_skills, "## Skills"),
            (on.enable_background_agents, "## Background"),
        ] {
            assert_eq!(request.instructions.contains(heading), is_on, "{on:?}");
        }
    }
}
