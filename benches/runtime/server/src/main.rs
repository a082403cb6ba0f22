//! An instant Chat Completions server on loopback, which prints its port.
//!
//! It asks for `get_weather`, and answers once the request holds that tool's result.
//! A request to stream gets as many tokens as its question, `Say N`, asks for.
//! `bench-server COUNT` instead holds that many requests, printing a line for each, and answers them
//! all when it reads a line.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

const CALL: &str = r#"{"index":0,"finish_reason":"tool_calls","message":{"role":"assistant","content":null,"tool_calls":[{"id":"call_1","type":"function","function":{"name":"get_weather","arguments":"{\"city\":\"Oslo\"}"}}]}}"#;
const ANSWER: &str = r#"{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"It rains in Oslo."}}"#;

fn response(choice: &str) -> String {
    let body = format!(
        r#"{{"id":"chatcmpl-1","object":"chat.completion","created":1,"model":"bench","choices":[{choice}],"usage":{{"prompt_tokens":60,"completion_tokens":12,"total_tokens":72}}}}"#
    );
    let length = body.len();
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
    )
}

/// Sends each event by itself, as a model does.
fn stream_tokens(mut stream: &TcpStream, request: &str) -> io::Result<()> {
    let count = request
        .split_once("Say ")
        .and_then(|(_, rest)| rest.split('"').next());
    let count: usize = count
        .unwrap_or_default()
        .parse()
        .map_err(io::Error::other)?;
    let chunk = |data: &str| format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + 8);
    let event = |fields: &str| {
        chunk(&format!(
            r#"{{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1,"model":"bench",{fields}}}"#
        ))
    };
    let token =
        event(r#""choices":[{"index":0,"delta":{"content":" rain"},"finish_reason":null}]"#);
    let end = [
        event(r#""choices":[{"index":0,"delta":{},"finish_reason":"stop"}]"#),
        event(
            r#""choices":[],"usage":{"prompt_tokens":60,"completion_tokens":12,"total_tokens":72}"#,
        ),
        chunk("[DONE]"),
        "0\r\n\r\n".to_owned(),
    ];
    stream.write_all(
        b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n",
    )?;
    for _ in 0..count {
        stream.write_all(token.as_bytes())?;
    }
    stream.write_all(end.concat().as_bytes())
}

/// The next request's body, or `None` once the client has gone.
fn read_request(reader: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut length = 0;
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Ok(None);
        } else if line == "\r\n" {
            break;
        } else if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().map_err(io::Error::other)?;
        }
    }
    io::read_to_string(reader.take(length)).map(Some)
}

fn serve(mut stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (call, answer) = (response(CALL), response(ANSWER));
    let mut reader = BufReader::new(stream);
    while let Some(body) = read_request(&mut reader)? {
        if body.contains(r#""stream":true"#) {
            stream_tokens(stream, &body)?;
            continue;
        }
        let has_result = body.contains("tool_call_id");
        stream.write_all(if has_result { &answer } else { &call }.as_bytes())?;
    }
    Ok(())
}

fn hold(listener: &TcpListener, count: usize) -> io::Result<()> {
    let mut held = Vec::new();
    for stream in listener.incoming().take(count) {
        let stream = stream?;
        read_request(&mut BufReader::new(&stream))?;
        held.push(stream);
        println!("held");
    }
    io::stdin().read_line(&mut String::new())?;
    held.into_iter()
        .try_for_each(|mut stream| stream.write_all(response(ANSWER).as_bytes()))
}

fn main() -> io::Result<()> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    println!("{}", listener.local_addr()?.port());
    let count = std::env::args()
        .nth(1)
        .map(|count| count.parse().map_err(io::Error::other));
    match count.transpose()? {
        Some(count) => loop {
            hold(&listener, count)?;
        },
        None => loop {
            let (stream, _) = listener.accept()?;
            std::thread::spawn(move || serve(&stream));
        },
    }
}
