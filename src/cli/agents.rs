use serde_json::json;

use super::{
    Exit,
    output::{self, DIM, paint},
    tasks::Format,
};
use crate::{adapters::agents::catalog, client::Client, domain::error::Result};

pub fn agents(client: &Client, format: Format) -> Result<Exit> {
    let settings = client.settings()?;
    let agents = catalog::describe(&settings, client.caller.origin());
    if format.json {
        output::leave_if_unread(output::json(
            &json!({"default_agent": settings.default_agent, "agents": agents}),
        ));
    } else {
        for agent in agents {
            let style = if agent.available { anstyle::Style::new() } else { DIM };
            output::print(&(paint(style, &agent.to_string()) + "\n"));
        }
    }
    Ok(Exit::Done)
}
