use foundry_harness::{HarnessConfig, HarnessFeatureSelections};
use foundry_runtime::testing::ScriptedClient;
use foundry_runtime::{ChatResponse, Citation, Message, Part, WebSearch};

use crate::always_on::Offers;
use crate::support::{NAME, Ran, Searching, agent, call};

fn config(client: &ScriptedClient, how: WebSearch, is_on: bool) -> HarnessConfig {
    let features = HarnessFeatureSelections {
        enable_web_search: is_on,
        ..on!()
    };
    HarnessConfig::new(agent(Searching(client.clone(), how)), features)
}

fn as_tool(ran: &Ran) -> WebSearch {
    WebSearch::Tool(std::sync::Arc::new(ran.tool("web_search")))
}

#[tokio::test]
async fn the_declaration_follows_the_switch_and_citations_reach_the_result() {
    let citation = Citation::new("https://example.com", None);
    let mut cited = Message::assistant("It rains.");
    cited.parts.push(Part::Citation(citation.clone()));
    for is_on in [false, true] {
        let client = ScriptedClient::new().script(NAME, [ChatResponse::new(cited.clone())]);
        let harness = config(&client, WebSearch::Hosted, is_on).build().unwrap();
        let result = harness.run("Rain?").await.unwrap();
        assert_eq!(client.requests()[0].web_search, is_on);
        assert_eq!(result.citations().collect::<Vec<_>>(), [&citation]);
    }
}

#[tokio::test]
async fn a_client_with_its_own_search_offers_it_as_a_tool() {
    let client = ScriptedClient::new().script(NAME, [call("web_search"), "It rains.".into()]);
    let ran = Ran::default();
    let harness = config(&client, as_tool(&ran), true).build().unwrap();
    harness.run("Rain?").await.unwrap();
    assert!(!client.requests()[0].web_search);
    assert_eq!(ran.all(), ["web_search"]);
}

#[tokio::test]
async fn a_callers_tool_of_that_name_collides_only_when_enabled() {
    let (client, ran) = (ScriptedClient::new(), Ran::default());
    for how in [WebSearch::Hosted, as_tool(&ran)] {
        let with = |is_on| config(&client, how.clone(), is_on);
        with(false).tool(ran.tool("web_search")).build().unwrap();
        let error = with(true).tool(ran.tool("web_search")).build().unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("`enable_web_search` brings a tool named")
        );
        let later = with(true).provider(Offers("web_search")).build().unwrap();
        let error = later.run("Rain?").await.unwrap_err();
        assert!(error.to_string().contains("two tools named `web_search`"));
    }
}
