//! A provider on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

/// Gives one call each of these statuses and bodies, and then stops. `HEAD` in a body becomes the
/// request's line and headers. Returns its address.
pub(crate) fn serve(replies: Vec<(u16, String)>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (status, body) in replies {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let lines = stream.by_ref().lines().map(Result::unwrap);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: "));
            stream
                .read_exact(&mut vec![0; length.unwrap().parse().unwrap()])
                .unwrap();
            let body = body.replace("HEAD", &head.join(" "));
            let kind = if body.starts_with("data:") {
                "text/event-stream"
            } else {
                "application/json"
            };
            let head = format!(
                "content-type: {kind}\r\ncontent-length: {}\r\nconnection: close",
                body.len()
            );
            write!(
                stream.get_mut(),
                "HTTP/1.1 {status} X\r\n{head}\r\n\r\n{body}"
            )
            .unwrap();
        }
    });
    address
}
