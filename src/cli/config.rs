use super::{
    Exit,
    output::{self, DIM, paint},
};
use crate::{
    adapters::settings,
    client::Client,
    domain::error::{Error, Result},
    msgs::protocol::Admit,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Set a key in the file, and keep its comments
    #[command(
        after_help = "Example: supervise config set agents.aider.command '[\"aider\", \"--message={{prompt}}\"]'"
    )]
    Set {
        /// A dotted key, such as agents.claude.model
        key: String,
        /// A TOML value; plain text needs no quotes
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Print the file's path
    #[command(after_help = "Example: $EDITOR \"$(supervise config path)\"")]
    Path,
}

pub async fn config(client: &Client, args: Args) -> Result<Exit> {
    let path = client.state.config();
    match args.verb {
        Some(Verb::Set { key, value }) => {
            client.admit(Admit::ToTakeCharge).await?;
            settings::set(&client.state, &client.caller.environment, &key, &value)?
        }
        Some(Verb::Path) => output::leave_if_unread(output::verbatim(&format!("{}\n", path.display()))),
        None => {
            let shown = toml::to_string(&client.settings()?.with_defaults_shown());
            let shown = shown.map_err(|error| {
                Error::usage(format!("cannot show the settings: {error}"), "correct them")
            })?;
            output::print(
                &(paint(DIM, &format!("# In force here: {} under this environment", path.display())) + "\n"),
            );
            output::leave_if_unread(output::verbatim(&shown));
        }
    }
    Ok(Exit::Done)
}
