//! The daemon's door: a Unix socket.

use std::{io, os::unix::net, path::Path};

use tokio::net::{UnixListener, UnixStream};

use super::with_short_path;

pub use tokio::net::unix::{OwnedReadHalf as ReadHalf, OwnedWriteHalf as WriteHalf};

pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        with_short_path(path, |path| UnixListener::bind(path)).map(Self)
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        Ok(Stream(self.0.accept().await?.0))
    }
}

pub struct Stream(UnixStream);

impl Stream {
    pub fn connect(path: &Path) -> io::Result<Self> {
        let stream = with_short_path(path, |path| net::UnixStream::connect(path))?;
        stream.set_nonblocking(true)?;
        UnixStream::from_std(stream).map(Self)
    }

    /// The process of an accepted client.
    pub fn client(&self) -> Option<u32> {
        self.0.peer_cred().ok()?.pid()?.try_into().ok()
    }

    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        self.0.into_split()
    }
}
