//! Settings that come from environment variables, which only a child process can be given.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use foundry_runtime::providers::{Anthropic, AzureOpenAi, OpenAi};
use foundry_runtime::{ChatClient, ChatError};
use tokio::sync::mpsc;

use crate::copilot;
use crate::network::tls::{Identity, listen};
use crate::server::Server;
use crate::support::{KEY, Wire, question};

#[tokio::test]
#[ignore = "the other tests here run it, each with its own variables"]
async fn child() {
    async fn ask(client: Result<impl ChatClient, ChatError>) -> Result<String, ChatError> {
        let mut request = question();
        request.single_attempt = true;
        Ok(client?.complete(&request, None).await?.message.text())
    }
    let outcome = match env::var("CLIENT").as_deref() {
        Ok("openai") => ask(OpenAi::from_env()).await,
        Ok("anthropic") => ask(Anthropic::from_env()).await,
        Ok("azure") => ask(AzureOpenAi::from_env()).await,
        Ok("copilot") => {
            let url = |name| env::var(name).unwrap();
            ask(copilot::builder(&url("GITHUB"), &url("COPILOT")).build()).await
        }
        _ => return,
    };
    println!(
        "\noutcome: {}",
        outcome.unwrap_or_else(|error| error.to_string())
    );
}

/// The reply or the error that `client` gives with these variables and no others.
async fn ask(client: &str, variables: &[(&str, &str)]) -> String {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "environment::child", "--ignored", "--nocapture"]);
    command
        .env_clear()
        .env("CLIENT", client)
        .envs(variables.iter().copied());
    let output = tokio::task::spawn_blocking(move || command.output())
        .await
        .unwrap()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    let outcome = printed
        .lines()
        .find_map(|line| line.strip_prefix("outcome: "));
    outcome.unwrap_or_else(|| panic!("{output:?}")).to_owned()
}

#[tokio::test]
async fn missing_settings_are_named_in_one_sentence() {
    assert_eq!(
        ask("openai", &[("OPENAI_API_KEY", " ")]).await,
        "no model is set up: set OPENAI_MODEL to a model's name, and OPENAI_API_KEY to your key or \
         OPENAI_BASE_URL to a server that needs none"
    );
    assert_eq!(
        ask("anthropic", &[("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")]).await,
        "no model is set up: set ANTHROPIC_MODEL to a model's name"
    );
    assert_eq!(
        ask("azure", &[("AZURE_OPENAI_DEPLOYMENT", "gpt")]).await,
        "no model is set up: set AZURE_OPENAI_ENDPOINT to its address, and AZURE_OPENAI_API_KEY to \
         its key (or give a token source)"
    );
}

#[tokio::test]
async fn variables_from_a_file_with_crlf_line_ends_work() {
    for (client, wire, names, header) in [
        (
            "openai",
            Wire::Chat,
            ["OPENAI_BASE_URL", "OPENAI_MODEL", "OPENAI_API_KEY"],
            "authorization",
        ),
        (
            "anthropic",
            Wire::Messages,
            ["ANTHROPIC_BASE_URL", "ANTHROPIC_MODEL", "ANTHROPIC_API_KEY"],
            "x-api-key",
        ),
        (
            "azure",
            Wire::Chat,
            [
                "AZURE_OPENAI_ENDPOINT",
                "AZURE_OPENAI_DEPLOYMENT",
                "AZURE_OPENAI_API_KEY",
            ],
            "api-key",
        ),
    ] {
        let server = Server::playing([wire.saying("Hi")]).await;
        let values = [&server.url, "m", KEY].map(|value| format!("{value}\r"));
        let variables: Vec<_> = names
            .into_iter()
            .zip(values.iter().map(String::as_str))
            .collect();
        assert_eq!(ask(client, &variables).await, "Hi");
        assert!(server.last().headers[header].ends_with(KEY) && server.last().body["model"] == "m");
    }
}

#[tokio::test]
async fn copilot_takes_the_first_token_that_it_finds() {
    let (github, chat) = (
        copilot::github(1800).await,
        Server::playing([Wire::Chat.saying("Hi")]).await,
    );
    let home = tempfile::tempdir().unwrap();
    let file = home.path().join("github-copilot/apps.json");
    fs::create_dir(file.parent().unwrap()).unwrap();
    let mut variables = vec![
        ("GITHUB", &*github.url),
        ("COPILOT", &chat.url),
        ("XDG_CONFIG_HOME", text(home.path())),
    ];
    assert!(
        ask("copilot", &variables).await.ends_with(
            "apps.json does not exist): sign in to Copilot in an editor, or set GH_TOKEN"
        )
    );
    fs::write(&file, "{").unwrap();
    assert!(
        ask("copilot", &variables)
            .await
            .contains("apps.json is not JSON")
    );

    let token_used = || github.last().headers["authorization"].replace("token ", "");
    for (name, token) in [("GITHUB_TOKEN", "fourth"), ("GH_TOKEN", "third")] {
        variables.push((name, token));
        assert_eq!(
            (ask("copilot", &variables).await, token_used()),
            ("Hi".into(), token.into())
        );
    }
    let apps = r#"{"z": {"oauth_token": " "}, "y": {"oauth_token": "second"}, "a": {"oauth_token": "later"}}"#;
    fs::write(&file, format!("\u{feff}{apps}\r\n")).unwrap();
    assert_eq!(
        (ask("copilot", &variables).await, token_used()),
        ("Hi".into(), "second".into())
    );

    let builder = copilot::builder(&github.url, &chat.url).config_dir(home.path());
    for (builder, token) in [
        (builder.clone(), "second"),
        (builder.oauth_token("first"), "first"),
    ] {
        builder
            .build()
            .unwrap()
            .complete(&question(), None)
            .await
            .unwrap();
        assert_eq!(token_used(), token);
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

#[tokio::test]
#[cfg_attr(
    not(target_os = "linux"),
    ignore = "needs SSL_CERT_FILE, which only Linux reads"
)]
async fn tls_is_verified_directly_and_through_a_proxy() {
    let server = Server::playing([Wire::Chat.saying("Hi")]).await;
    let identity = Identity::new();
    let tls = identity.acceptor(&[], None);
    let (trusted, stranger) = (identity.file(), Identity::new().file());
    let address = listen(server.clone(), tls.clone(), None).await;
    let url = format!("https://{address}");
    let mut variables = vec![
        ("OPENAI_BASE_URL", &*url),
        ("OPENAI_MODEL", "m"),
        ("SSL_CERT_FILE", text(stranger.path())),
    ];
    let refused = ask("openai", &variables).await;
    assert!(
        refused.contains("invalid peer certificate") && server.received().is_empty(),
        "{refused}"
    );
    variables.push(("SSL_CERT_FILE", text(trusted.path())));
    assert_eq!(ask("openai", &variables).await, "Hi");

    let (sender, mut tunnels) = mpsc::channel(8);
    let proxy = format!("http://me:pw@{}", listen(server, tls, Some(sender)).await);
    variables.push(("HTTPS_PROXY", &proxy));
    assert_eq!(ask("openai", &variables).await, "Hi");
    let tunnel = tunnels.try_recv().unwrap();
    assert_eq!(tunnel.line, format!("CONNECT {address}"));
    assert_eq!(tunnel.headers["proxy-authorization"], "Basic bWU6cHc=");

    variables.push(("NO_PROXY", "127.0.0.1"));
    assert_eq!(ask("openai", &variables).await, "Hi");
    assert!(tunnels.is_empty());
}
