//! The weather agent with no framework. Usage: `bench-bare RUNS [TOKENS]`, with the `OPENAI_*` variables set.
//!
//! With `TOKENS`, each run streams that many.

use serde_json::{Value, json};

type Error = Box<dyn std::error::Error>;

async fn run(client: &reqwest::Client, url: &str, key: &str) -> Result<String, Error> {
    let mut body = json!({
        "model": "bench",
        "messages": [
            {"role": "system", "content": "Answer questions about the weather."},
            {"role": "user", "content": "Rain in Oslo?"},
        ],
        "tools": [{"type": "function", "function": {
            "name": "get_weather",
            "description": "Gets the weather in a city.",
            "parameters": {
                "type": "object",
                "properties": {"city": {"type": "string", "description": "The city."}},
                "required": ["city"],
            },
        }}],
    });
    loop {
        let response = client.post(url).bearer_auth(key).json(&body).send().await?;
        let mut reply: Value = response.json().await?;
        let message = reply["choices"][0]["message"].take();
        let Some(call) = message["tool_calls"].get(0) else {
            return Ok(message["content"].as_str().ok_or("no text")?.to_owned());
        };
        let arguments = call["function"]["arguments"].as_str();
        let arguments: Value = serde_json::from_str(arguments.ok_or("no arguments")?)?;
        let weather = format!("Rain in {}", arguments["city"].as_str().ok_or("no city")?);
        let result = json!({"role": "tool", "tool_call_id": call["id"], "content": weather});
        let messages = body["messages"].as_array_mut().ok_or("no messages")?;
        messages.extend([message, result]);
    }
}

/// Counts the pieces of text in a streamed reply.
async fn stream(
    client: &reqwest::Client,
    url: &str,
    key: &str,
    tokens: usize,
) -> Result<usize, Error> {
    let question = json!({"role": "user", "content": format!("Say {tokens}")});
    let body = json!({"model": "bench", "messages": [question], "stream": true});
    let mut response = client.post(url).bearer_auth(key).json(&body).send().await?;
    let (mut unread, mut pieces) = (Vec::new(), 0);
    while let Some(bytes) = response.chunk().await? {
        unread.extend_from_slice(&bytes);
        let end = unread.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
        let lines = std::str::from_utf8(&unread[..end])?.lines();
        for data in lines.filter_map(|line| line.strip_prefix("data: ")) {
            if data != "[DONE]" {
                let chunk: Value = serde_json::from_str(data)?;
                pieces += usize::from(chunk["choices"][0]["delta"]["content"] == " rain");
            }
        }
        unread.drain(..end);
    }
    Ok(pieces)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let runs: usize = std::env::args().nth(1).ok_or("give RUNS")?.parse()?;
    let tokens = std::env::args().nth(2).map(|word| word.parse::<usize>());
    let tokens = tokens.transpose()?;
    let url = format!("{}/chat/completions", std::env::var("OPENAI_BASE_URL")?);
    let key = std::env::var("OPENAI_API_KEY")?;
    let client = reqwest::Client::new();
    for _ in 0..runs {
        match tokens {
            Some(tokens) => assert_eq!(stream(&client, &url, &key, tokens).await?, tokens),
            None => assert_eq!(run(&client, &url, &key).await?, "It rains in Oslo."),
        }
    }
    Ok(())
}
