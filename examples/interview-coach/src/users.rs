//! Who may sign in.

use axum::http::{HeaderMap, header};
use foundry_runtime::store::SessionKey;
use subtle::ConstantTimeEq;

use crate::Error;

const MIN_TOKEN_LENGTH: usize = 16;

/// Names with their tokens.
pub(crate) struct Users(Vec<(String, String)>);

impl Users {
    /// Reads `COACH_USERS`, as in `name=token,name=token`. Without it there is one local user.
    pub(crate) fn from_env() -> Result<Option<Self>, Error> {
        let list = std::env::var_os("COACH_USERS");
        list.map(|list| Self::parse(&list.to_string_lossy()))
            .transpose()
    }

    fn parse(list: &str) -> Result<Self, Error> {
        let mut users = Vec::new();
        for entry in list.split(',') {
            let entry = entry.split_once('=').map(|(n, t)| (n.trim(), t.trim()));
            let (name, token) = entry
                .filter(|(name, _)| SessionKey::new(*name, "any").is_ok())
                .ok_or(Error::Users("write it as name=token,name=token"))?;
            if token.len() < MIN_TOKEN_LENGTH || !token.bytes().all(|b| b.is_ascii_graphic()) {
                return Err(Error::Users(
                    "a token needs 16 or more ASCII characters, without spaces",
                ));
            }
            if users.iter().any(|(_, other)| other == token) {
                return Err(Error::Users("two users have the same token"));
            }
            users.push((name.to_owned(), token.to_owned()));
        }
        Ok(Self(users))
    }

    pub(crate) fn identify(&self, headers: &HeaderMap) -> Option<&str> {
        let user = self.0.iter().find(|(_, token)| bears(headers, token));
        user.map(|(name, _)| name.as_str())
    }
}

/// Whether the request's bearer token is `token`.
pub(crate) fn bears(headers: &HeaderMap, token: &str) -> bool {
    let sent = headers.get(header::AUTHORIZATION);
    let sent = sent.and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    sent.is_some_and(|sent| sent.ct_eq(token.as_bytes()).into())
}
