//! `supervise ui`, and plain HTTP requests to it.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::{DEADLINE, Running, World};

pub struct Viewer {
    pub address: String,
    pub token: String,
    pub server: Running,
}

impl Viewer {
    pub fn start(world: &World, flags: &[&str]) -> Self {
        let server = world.command(["ui", "--port", "0"].into_iter().chain(flags.iter().copied())).spawn();
        let line = server.stdout.next_line(&mut 0);
        let (address, query) = line.strip_prefix("viewer at http://").unwrap().split_once('/').unwrap();
        Self { address: address.into(), token: query.trim_start_matches("?t=").into(), server }
    }

    /// The whole response. `Host` is the viewer's own, unless it is among the headers.
    pub fn ask(&self, request: &str, headers: &[&str], body: &str) -> String {
        let host = format!("Host: {}", self.address);
        let own = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(host.as_str());
        let headers: String =
            headers.iter().copied().chain(own).map(|header| format!("{header}\r\n")).collect();
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(DEADLINE)).unwrap();
        let framing =
            format!("Connection: close\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        stream
            .write_all(format!("{request} HTTP/1.1\r\n{headers}{framing}\r\n\r\n{body}").as_bytes())
            .unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }
}
