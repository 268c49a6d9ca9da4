//! `supervise pair`: deciding which programs may start work.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::json;

use super::{
    Exit,
    output::{self, DIM, paint},
};
use crate::{
    adapters::{
        clients::{Config, Entry, McpClient, Registration, SERVER, left_alone},
        platform::RealPath,
        repository::real_path,
        secret, store,
    },
    client::Client,
    domain::{
        error::{Doing, Error, Result},
        pairing::{self, Change, Paired, TOKEN},
        text,
    },
    msgs::protocol::ChangePairing,
};

const STATE_DIR: &str = "SUPERVISE_STATE_DIR";
const USUAL_STATE_DIR: &str = "~/.supervise";

#[derive(clap::Args)]
pub struct Args {
    /// Register the server and a token in this client [default: each that is found]
    #[arg(long, group = "action", value_name = "CLIENT")]
    install: Option<Option<McpClient>>,
    /// The client's configuration file, if it is not in its usual place
    #[arg(long, value_name = "FILE", requires = "install")]
    config: Option<PathBuf>,
    /// The token's name; pairing a name again replaces its token [default: the client's, or `default`]
    #[arg(long, value_name = "NAME", conflicts_with = "other")]
    label: Option<String>,
    /// Let any program use the token, and not only the first that does
    #[arg(long, conflicts_with = "other")]
    no_bind: bool,
    /// Show what is paired, and to what
    #[arg(long, groups = ["action", "other"])]
    status: bool,
    /// Take one token's access away
    #[arg(long, groups = ["action", "other"], value_name = "LABEL")]
    revoke: Option<String>,
    /// Let the next program that uses this token have it
    #[arg(long, groups = ["action", "other"], value_name = "LABEL")]
    unbind: Option<String>,
    /// Forget every token, and serve any caller again
    #[arg(long, groups = ["action", "other"])]
    unpair: bool,
    /// Print the status, or the new token, as JSON
    #[arg(long, conflicts_with_all = ["install", "revoke", "unbind", "unpair"])]
    json: bool,
}

pub async fn pair(client: &Client, args: Args) -> Result<Exit> {
    args.label.iter().try_for_each(|label| pairing::check_label(label))?;
    let (change, said) = match &args {
        Args { status: true, .. } => return status(client, args.json),
        Args { install: Some(named), .. } => return install(client, *named, &args).await,
        Args { revoke: Some(label), .. } => (Change::Revoke(label.clone()), format!("{label} is revoked")),
        Args { unbind: Some(label), .. } => {
            (Change::Unbind(label.clone()), format!("{label} binds to the next program that uses it"))
        }
        Args { unpair: true, .. } => (Change::Unpair, "nothing is paired, so any caller is served".into()),
        _ => return print_token(client, &args).await,
    };
    client.call(ChangePairing(change)).await?;
    say(&said);
    Ok(Exit::Done)
}

fn say(line: &str) {
    output::print(&(text::inert(line) + "\n"));
}

fn status(client: &Client, as_json: bool) -> Result<Exit> {
    let pairing = store::pairing::load(&client.state)?;
    match pairing.as_ref().map(|pairing| &pairing.clients[..]) {
        clients if as_json => {
            let row = |client: &Paired| json!({"label": client.label, "paired_at": client.paired_at, "binds": client.binds, "bound_to": client.bound_to});
            let rows: Vec<_> = clients.unwrap_or_default().iter().map(row).collect();
            output::leave_if_unread(output::json(&json!({"paired": clients.is_some(), "clients": rows})));
        }
        None => say(
            "Nothing is paired, so any program of yours can start work. `supervise pair --install` changes that.",
        ),
        Some([]) => say("Every token is revoked, so only a person at a terminal can start work."),
        Some(clients) => clients.iter().for_each(|client| say(&client.to_string())),
    }
    Ok(Exit::Done)
}

/// The daemon is sent only the hash.
fn mint(label: String, args: &Args) -> Result<(String, Paired)> {
    let token = format!("sup_{}", secret::token()?);
    let (hash, paired_at) = (pairing::hash(&token), jiff::Timestamp::now());
    Ok((token, Paired { label, hash, paired_at, binds: !args.no_bind, bound_to: None }))
}

fn registration(client: &Client, token: &str) -> Result<Registration> {
    let origin = client.caller.origin();
    let own = std::env::current_exe().doing("find", Path::new("supervise"))?;
    // A package manager's link outlives the version that it leads to.
    let program =
        origin.program("supervise").filter(|link| link.real().is_ok_and(|real| real == own)).unwrap_or(own);
    let root = client.state.root();
    let elsewhere = (root != origin.absolute(Path::new(USUAL_STATE_DIR)))
        .then(|| (STATE_DIR, root.to_string_lossy().into()));
    Ok(Registration {
        program: program.to_string_lossy().into(),
        variables: [(TOKEN, token.into())].into_iter().chain(elsewhere).collect(),
    })
}

/// The entries that get the token. It means nothing in another state directory, and moving an entry
/// from there would hide its tasks.
fn entries_to_pair(client: &Client, config: &Config) -> Result<Vec<Entry>> {
    let origin = client.caller.origin();
    let is_here = |entry: &Entry| {
        let named = origin.absolute(Path::new(state_dir(entry).unwrap_or(USUAL_STATE_DIR)));
        real_path(&named) == real_path(client.state.root())
    };
    let (here, elsewhere): (Vec<_>, Vec<_>) = config.own_entries(origin).into_iter().partition(is_here);
    if here.iter().any(is_local) {
        return Ok(here);
    }
    let uses_usual = elsewhere.iter().any(is_local) && origin.absolute(Path::new(USUAL_STATE_DIR)).exists();
    if let Some(named) = elsewhere.iter().find_map(state_dir).or(uses_usual.then_some(USUAL_STATE_DIR)) {
        let hint = "run this again with --state-dir and that directory";
        return Err(left_alone(&config.path, &format!("it has the server keep its state in {named}"), hint));
    }
    Ok(here.into_iter().chain(elsewhere).collect())
}

/// One that reaches another machine needs the token too, but is no server for this one.
fn is_local(entry: &Entry) -> bool {
    entry.name == SERVER || entry.option("--host").is_none()
}

fn state_dir(entry: &Entry) -> Option<&str> {
    // After `--host`, the option names a directory there.
    entry.option("--state-dir").filter(|_| entry.option("--host").is_none()).or(entry.variable(STATE_DIR))
}

async fn print_token(client: &Client, args: &Args) -> Result<Exit> {
    let label = args.label.clone().unwrap_or_else(|| "default".into());
    let (token, paired) = mint(label.clone(), args)?;
    let Registration { program, variables } = registration(client, &token)?;
    client.call(ChangePairing(Change::Add(vec![paired]))).await?;
    let variables: serde_json::Map<_, _> =
        variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let snippet =
        json!({"mcpServers": {"supervise": {"command": program, "args": ["mcp"], "env": variables}}});
    output::leave_if_unread(output::json(&if args.json {
        json!({"label": label, "token": token})
    } else {
        snippet
    }));
    let advice = format!(
        "Paired as {label}. Put this in the client's configuration, or give a script the {TOKEN}. It is not shown again."
    );
    output::note(&paint(DIM, &advice));
    Ok(Exit::Done)
}

async fn install(client: &Client, named: Option<McpClient>, args: &Args) -> Result<Exit> {
    let origin = client.caller.origin();
    let is_toml = args.config.as_ref().is_some_and(|file| file.extension().is_some_and(|end| end == "toml"));
    let targets: Vec<McpClient> = match named {
        Some(target) => vec![target],
        None if is_toml => vec![McpClient::Codex],
        None if args.config.is_some() => vec![McpClient::ClaudeDesktop],
        None => {
            McpClient::value_variants().iter().copied().filter(|target| target.is_present(origin)).collect()
        }
    };
    if targets.is_empty() || (targets.len() > 1 && args.label.is_some()) {
        let all: Vec<_> = McpClient::value_variants().iter().map(|target| target.label()).collect();
        let problem = if targets.is_empty() {
            "no MCP client was found"
        } else {
            "one label cannot serve several clients"
        };
        return Err(Error::usage(problem, format!("name one after --install: {}", all.join(", "))));
    }

    // Every file is ready before any token changes, so that a failure locks nobody out.
    let known = store::pairing::load(&client.state)?.unwrap_or_default();
    let (mut added, mut drafts, mut exit) = (Vec::new(), Vec::new(), Exit::Done);
    let mut fail = |error: Error| {
        output::error(&error.message, &error.hint);
        exit = Exit::Failed;
    };
    for target in targets {
        let label = args.label.clone().unwrap_or_else(|| target.label());
        let prepare = || {
            let config = Config::read(
                target,
                &args.config.as_ref().map_or_else(|| target.config(origin), |file| origin.absolute(file)),
            )?;
            let entries = entries_to_pair(client, &config)?;
            let is_current = |token: &&str| {
                known.holder_of(token).is_some_and(|held| held.label == label && held.binds != args.no_bind)
            };
            let (token, paired) =
                match entries.iter().filter_map(|entry| entry.variable(TOKEN)).find(is_current) {
                    Some(token) => (token.into(), None),
                    None => mint(label.clone(), args).map(|(token, paired)| (token, Some(paired)))?,
                };
            let mut names: Vec<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
            names.extend((!entries.iter().any(is_local)).then_some(SERVER));
            Ok((config.draft(&names, &registration(client, &token)?)?, config.path, paired))
        };
        match prepare() {
            Ok((None, path, _)) => say(&format!("{label} is paired already, in {}", path.display())),
            Ok((Some(draft), path, paired)) => {
                let replaces = paired.is_some() && known.clients.iter().any(|old| old.label == label);
                added.extend(paired);
                drafts.push((label, path, draft, replaces));
            }
            Err(error) => fail(error),
        }
    }
    if !drafts.is_empty() {
        client.call(ChangePairing(Change::Add(added))).await?;
    }
    for (label, path, draft, replaces) in drafts {
        if replaces {
            say(&format!(
                "The earlier token of {label} no longer works. A second file needs a --label of its own."
            ));
        }
        match draft.put_in_place() {
            Ok(backup) => {
                let backup = backup
                    .map(|backup| format!(" The old file is {}.", backup.display()))
                    .unwrap_or_default();
                say(&format!("{label} is paired, in {}. Restart it.{backup}", path.display()));
            }
            Err(error) => fail(error),
        }
    }
    Ok(exit)
}
