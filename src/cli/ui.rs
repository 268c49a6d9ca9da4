//! `supervise ui`

use std::process::Stdio;

use super::{
    Exit,
    output::{self, DIM, YELLOW, paint},
};
use crate::{
    adapters::{platform, secret},
    client::Client,
    domain::error::Result,
    msgs::protocol::Admit,
    web::{Options, Viewer},
};

#[derive(clap::Args)]
pub struct Args {
    /// 0 takes any that is free
    #[arg(long, default_value_t = 7788)]
    port: u16,
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Allow an address that other machines can reach; the traffic is not encrypted
    #[arg(long)]
    allow_remote: bool,
    /// Open it in the browser
    #[arg(long)]
    open: bool,
    /// Let any program on this machine read everything; the viewer then has no actions
    #[arg(long, conflicts_with = "allow_remote")]
    no_token: bool,
}

pub async fn ui(client: Client, args: Args) -> Result<Exit> {
    client.admit(Admit::ToTakeCharge).await?;
    let token = (!args.no_token).then(secret::token).transpose()?;
    let viewer =
        Viewer::bind(Options { host: args.host, port: args.port, allows_remote: args.allow_remote, token })
            .await?;
    output::note(&paint(DIM, &format!("state: {}", client.state.root().display())));
    let announce = |url: &str| {
        output::print(&format!("viewer at {url}\n"));
        let mut opener = std::process::Command::new(platform::OPENER[0]);
        opener
            .args(&platform::OPENER[1..])
            .arg(url)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // The browser must outlive a Ctrl-C here.
        if let Some(Err(error)) = args.open.then(|| platform::spawn_detached(&mut opener)) {
            output::note(&paint(
                YELLOW,
                &format!("! cannot run {}: {error}; open the address yourself", platform::OPENER[0]),
            ));
        }
    };
    viewer.serve(client, announce).await.map(|()| Exit::Done)
}
