//! The viewer, and the parts that the task board shares with it.

pub mod assets;
mod guard;
mod hub;
mod markdown;
mod overview;
mod routes;
pub mod rows;
mod sockets;
pub mod transcript;

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::serve::ListenerExt;
use tokio::net::TcpListener;

use crate::{
    client::Client,
    domain::error::{Error, Result},
};
use guard::Guard;
use hub::Hub;

pub struct Options {
    pub host: String,
    pub port: u16,
    pub allows_remote: bool,
    /// Without one, the viewer only reads.
    pub token: Option<String>,
}

pub struct Viewer {
    listener: TcpListener,
    guard: Guard,
    pub url: String,
}

impl Viewer {
    pub async fn bind(Options { host, port, allows_remote, token }: Options) -> Result<Self> {
        let name = host.trim_matches(['[', ']']);
        let found =
            tokio::net::lookup_host((name, port)).await.into_iter().flatten().min_by_key(SocketAddr::is_ipv6);
        let address = found.ok_or_else(|| {
            Error::usage(format!("`{host}` is no address"), "give one of this machine's, such as 127.0.0.1")
        })?;
        if !address.ip().is_loopback() && !allows_remote {
            return Err(Error::usage(
                format!("{host} can be reached from other machines"),
                "add --allow-remote, or keep to loopback and use `ssh -L`",
            ));
        }
        let bound =
            TcpListener::bind(address).await.and_then(|listener| Ok((listener.local_addr()?, listener)));
        let (mut address, listener) = bound.map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => Error::refused(
                format!("port {port} is in use, perhaps by another viewer"),
                "choose another with --port, or any free one with --port 0",
            ),
            _ => Error::refused(
                format!("cannot listen on {address}: {error}"),
                "choose another --host or --port",
            ),
        })?;
        if address.ip().is_unspecified() {
            address.set_ip(IpAddr::from([127, 0, 0, 1]));
        }
        let url = format!(
            "http://{address}/{}",
            token.as_ref().map(|token| format!("?t={token}")).unwrap_or_default()
        );
        Ok(Self { listener, guard: Guard { token, allows_remote, port: address.port() }, url })
    }

    /// `ready` is called once there is something to show.
    pub async fn serve(self, client: Client, ready: impl FnOnce(&str)) -> Result<()> {
        let hub = Hub::start(client, self.guard.token.is_some()).await?;
        ready(&self.url);
        // Otherwise a small message waits for the one before it to be acknowledged.
        let listener = self.listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let served = axum::serve(listener, routes::router(hub, Arc::new(self.guard))).await;
        served.map_err(|error| Error::refused(format!("the viewer stopped: {error}"), "start it again"))
    }
}
