//! A port on loopback is no permission: any program can reach it, and any page can try to.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, Method, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub struct Guard {
    pub token: Option<String>,
    pub allows_remote: bool,
    pub port: u16,
}

pub async fn check(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.admit(&request) {
        Ok(cookie) => {
            (cookie.map(|cookie| [(header::SET_COOKIE, cookie)]), next.run(request).await).into_response()
        }
        Err((status, reason)) => (status, format!("{reason}\n")).into_response(),
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Guard {
    /// The cookie, if the request trades the token for one.
    fn admit(&self, request: &Request) -> Result<Option<String>, (StatusCode, &'static str)> {
        let value =
            |name| request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or("?"));
        let refuse = |status, reason| Err((status, reason));
        let host = value(header::HOST).unwrap_or_default();
        if !(self.allows_remote || is_loopback(host)) {
            return refuse(
                StatusCode::FORBIDDEN,
                "This viewer answers only to localhost. Open the address that it printed.",
            );
        }
        if value(header::ORIGIN)
            .is_some_and(|origin| origin.split_once("://").is_none_or(|(_, own)| own != host))
        {
            return refuse(StatusCode::FORBIDDEN, "This viewer answers no other page.");
        }
        let Some(token) = &self.token else {
            let reads = request.method() == Method::GET || request.method() == Method::HEAD;
            return if reads {
                Ok(None)
            } else {
                refuse(StatusCode::FORBIDDEN, "With --no-token the viewer only reads.")
            };
        };
        // Hashes are compared in constant time.
        let is_token = |given: &str| blake3::hash(given.as_bytes()) == blake3::hash(token.as_bytes());
        // A browser keeps one cookie of a name for all ports.
        let cookie = format!("supervise_{}=", self.port);
        let in_query = request
            .uri()
            .query()
            .unwrap_or_default()
            .split('&')
            .filter_map(|pair| pair.strip_prefix("t="))
            .any(is_token);
        if in_query && request.uri().path() == "/" {
            // No redirect follows: after a link on another site, it would come back without the cookie.
            return Ok(Some(format!("{cookie}{token}; Path=/; HttpOnly; SameSite=Strict")));
        }
        let in_cookie = value(header::COOKIE)
            .unwrap_or_default()
            .split(';')
            .filter_map(|pair| pair.trim().strip_prefix(&cookie))
            .any(is_token);
        if in_query || in_cookie {
            return Ok(None);
        }
        refuse(
            StatusCode::UNAUTHORIZED,
            "This needs the viewer's token. Open the whole address that `supervise ui` printed.",
        )
    }
}

/// A name that merely resolves to loopback may be another site's.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    })
}
