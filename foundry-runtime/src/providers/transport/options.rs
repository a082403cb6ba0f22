use std::time::Duration;

/// A client's timeouts, size limit and retries.
///
/// ```
/// # use std::time::Duration;
/// let mut options = foundry_runtime::providers::HttpOptions::default();
/// options.total_timeout = Duration::from_secs(60);
/// options.max_retries = 5;
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpOptions {
    /// The time to open a connection, TLS included. The default is 10 s.
    pub connect_timeout: Duration,
    /// The longest silence within a reply, or before a streamed one starts. The default is 5 min.
    ///
    /// A server is silent until a whole reply is complete, so only `total_timeout` limits that wait.
    pub idle_timeout: Duration,
    /// The time for one model call, retries included. The default is 15 min.
    pub total_timeout: Duration,
    /// The size of the largest reply that is read. The default is 64 MiB.
    pub max_response_bytes: usize,
    /// How often a call is sent again after a 408, a 409, a 429, a 5xx or a broken connection. The
    /// default is 2.
    pub max_retries: u32,
    /// The longest wait before the first retry, doubled for each further one. The default is 500 ms.
    pub retry_delay: Duration,
    /// The longest wait before any retry. A call whose `Retry-After` asks for more fails at once.
    /// The default is 60 s.
    pub max_retry_delay: Duration,
    /// Whether HTTP/2 is used with `https://` servers that offer it. The default is `true`.
    ///
    /// The application's own reqwest goes by its own setting.
    ///
    /// Setting a header that HTTP/2 lacks, such as `Host`, also keeps a client to HTTP/1.1.
    ///
    /// | When | The client |
    /// |---|---|
    /// | Many first calls come at once | opens one connection, learns the server's limit on streams, and then opens as many as they need |
    /// | A connection has that many calls, or 256 | opens another, so that no call waits behind others |
    /// | The server refuses a stream, or its GOAWAY turns one away | sends it again at once, up to 8 times, without counting a retry |
    /// | A call stalls, breaks or is cancelled | lets the others on that connection finish, and starts no more on it |
    /// | A connection is idle for 45 to 90 s | closes it |
    pub http2: bool,
}

impl Default for HttpOptions {
    fn default() -> Self {
        Self {
            connect_timeout: Duration::from_secs(10),
            idle_timeout: Duration::from_secs(5 * 60),
            total_timeout: Duration::from_secs(15 * 60),
            max_response_bytes: 64 << 20,
            max_retries: 2,
            retry_delay: Duration::from_millis(500),
            max_retry_delay: Duration::from_secs(60),
            http2: true,
        }
    }
}
