use serde_json::json;

use super::{
    Exit,
    output::{self, DIM, paint},
    tasks::Format,
};
use crate::{client::Client, domain::error::Result};

pub async fn agents(client: &Client, format: Format) -> Result<Exit> {
    let (default_agent, agents) = client.agents().await?;
    if format.json {
        output::leave_if_unread(output::json(&json!({"default_agent": default_agent, "agents": agents})));
    } else {
        for agent in agents {
            let style = if agent.available { anstyle::Style::new() } else { DIM };
            output::print(&(paint(style, &agent.to_string()) + "\n"));
        }
    }
    Ok(Exit::Done)
}
