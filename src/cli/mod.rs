//! The command line: a file for each verb.

mod agents;
mod approve;
mod asking;
mod cancel;
mod collab;
mod config;
mod daemon;
mod demo;
mod diff;
mod discard;
mod doctor;
pub(crate) mod grammar;
mod logs;
mod merge;
mod open;
mod output;
mod pair;
mod permissions;
mod piped;
mod race;
pub(crate) mod remote;
mod review;
mod run;
mod send;
mod sheet;
mod tasks;
mod term;
mod trust;
mod turn;
mod ui;
mod undo;
mod wait;
mod watch;

use std::{ffi::OsString, io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};

use self::remote::{Target, relayed};
use crate::{
    adapters::{remote::messages::Note, store::StateDir},
    client::Client,
    domain::changes::history::Direction,
    domain::error::{Doing, Error, ErrorKind, Result},
    mcp::{self, Group},
    msgs::protocol::Front,
};

const USAGE: &str = "supervise [AGENT] MESSAGE... [OPTIONS]\n       supervise <COMMAND>";
const EXAMPLES: &str = "\
Examples:
  supervise \"fix the failing test\"      Ask the default agent; a second message continues
  git diff | supervise \"review this\"    Piped input is appended to the message
  supervise --bg -n docs \"update docs\"  Start a named task and return at once
  supervise demo                        See it work, with no agent or account

The options of a message are under `supervise run --help`.
Exit status: 0 done; 1 failed or refused; 2 wrong usage or settings;
3 done, but an action was denied; 4 still waiting for an answer; 130 cancelled.";
/// Without a heading of their own, clap sorts these in among each verb's options.
const GLOBAL: &str = "Options of every command";

/// Runs coding agents for you, and stays in control of them.
#[derive(Parser)]
#[command(name = "supervise", version, override_usage = USAGE, after_help = EXAMPLES)]
pub(crate) struct Cli {
    /// Where tasks and settings are kept [default: ~/.supervise]
    #[arg(long, global = true, value_name = "DIR", env = "SUPERVISE_STATE_DIR", hide_env_values = true)]
    #[arg(help_heading = GLOBAL)]
    state_dir: Option<OsString>,
    /// Run the command on another machine, through ssh; `--cwd` names the directory there
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Print without colour
    #[arg(long, global = true, help_heading = GLOBAL)]
    no_color: bool,
    /// The same as `supervise agents`
    #[arg(long)]
    list_agents: bool,
    /// Watch for changes in a review across machines, as `supervise watch start` does
    #[arg(long)]
    watch: bool,
    /// With --watch: a watch.yaml; repeat it for several repositories
    #[arg(long, value_name = "FILE", requires = "watch")]
    config: Vec<PathBuf>,
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(Subcommand)]
enum Verb {
    /// Send a message to an agent; the word `run` can be left out
    #[command(after_help = "Example: supervise run claude -m sonnet \"add a --dry-run flag\"")]
    Run(Box<run::Args>),
    /// List tasks, newest first
    #[command(visible_alias = "ls", after_help = "Example: supervise tasks --status failed -n 5")]
    Tasks(tasks::Args),
    /// List the tasks that are under way
    #[command(after_help = "Example: supervise bg --json")]
    Bg(tasks::Format),
    /// Show a task's transcript, and follow it while it runs
    #[command(visible_alias = "log", after_help = "Example: supervise logs latest -n 50")]
    Logs(logs::Args),
    /// Wait until any of the tasks ends or needs an answer, and print that one's
    #[command(after_help = "Example: supervise wait docs tests")]
    Wait(wait::Args),
    /// Send a message to a task, running or not, and return at once
    #[command(after_help = "Example: supervise send docs \"skip the changelog\"")]
    Send(send::Args),
    /// Allow what a waiting task asks for, or answer its question
    #[command(after_help = "Example: supervise approve req-1a2b3c4d --always")]
    Approve(approve::Approve),
    /// Refuse what a waiting task asks for; the agent goes on without it
    #[command(after_help = "Example: supervise deny docs -m \"use the staging database\"")]
    Deny(approve::Deny),
    /// List open requests and standing grants, or change the grants
    #[command(after_help = "Example: supervise permissions add \"npm test\"")]
    Permissions(permissions::Args),
    /// Let agents run a repository's own hooks, MCP servers and plugins
    #[command(after_help = "Example: supervise trust ~/src/app")]
    Trust(trust::Args),
    /// Stop a task's turn and everything that it started
    #[command(after_help = "Example: supervise cancel running")]
    Cancel(cancel::Args),
    /// Show what a task changed
    #[command(after_help = "Example: supervise diff docs --stat")]
    Diff(diff::Args),
    /// Take back a task's last turn, and keep later edits
    #[command(after_help = "Example: supervise undo docs README.md")]
    Undo(undo::Args),
    /// Take back the last undo
    #[command(after_help = "Example: supervise redo docs")]
    Redo(undo::Args),
    /// Bring an isolated task's work into the checkout that it came from
    #[command(after_help = "Example: supervise merge docs")]
    Merge(merge::Args),
    /// Remove an isolated task's worktree and branch
    #[command(after_help = "Example: supervise discard docs --force")]
    Discard(discard::Args),
    /// Have an agent review uncommitted work, a branch or a task; it exits with 0 on a PASS
    #[command(after_help = "Example: supervise review codex --staged")]
    Review(review::Args),
    /// Give one request to several agents, each in its own worktree, and rank those that pass
    #[command(
        after_help = "Example: supervise race claude,codex \"fix the flaky test\" --verify \"npm test\""
    )]
    Race(Box<race::Args>),
    /// Take over a task's conversation, in the agent's own interface
    #[command(after_help = "Example: supervise open docs")]
    Open(open::Args),
    /// Drive interactive programs in real terminals
    #[command(subcommand, after_help = "Example: supervise term spawn python3")]
    Term(term::Verb),
    /// Work and review across machines, through a git remote
    #[command(
        after_help = "Example: supervise collab open-phase fix-login --goal \"Fix the login redirect\""
    )]
    Collab(Box<collab::Args>),
    /// Watch a review across machines: notify of each change, or take this side's turns
    #[command(after_help = "Example: supervise watch validate --config .agent/watch.yaml")]
    Watch(watch::Args),
    /// See and steer everything in a browser
    #[command(after_help = "Example: supervise ui --open")]
    Ui(ui::Args),
    /// List the agents, and whether each is installed
    #[command(after_help = "Example: supervise agents --json")]
    Agents(tasks::Format),
    /// Check each agent's program, version and login, and say how to fix what is wrong
    #[command(after_help = "Example: supervise doctor")]
    Doctor(tasks::Format),
    /// Show or change the settings
    #[command(after_help = "Example: supervise config set agents.claude.model opus")]
    Config(config::Args),
    /// Decide which programs may start work
    #[command(after_help = "Example: supervise pair --install claude-code")]
    Pair(pair::Args),
    /// Serve MCP on stdin and stdout
    #[command(after_help = "Example: claude mcp add --scope user supervise -- supervise mcp")]
    Mcp {
        /// The groups of tools to serve [default: agents,terminals; with a deny list, agents]
        #[arg(long, value_delimiter = ',', value_name = "GROUPS")]
        tools: Vec<Group>,
    },
    /// Inspect, stop or host the daemon, which starts and exits by itself
    #[command(subcommand, after_help = "Example: supervise daemon status --json")]
    Daemon(daemon::Verb),
    /// Show what supervise does, with a mock agent in a scratch directory
    #[command(after_help = "Example: supervise demo")]
    Demo,
    /// Print a shell's completion script
    #[command(after_help = "Example: supervise completions fish > ~/.config/fish/completions/supervise.fish")]
    Completions {
        /// The shell that will load it
        shell: clap_complete::Shell,
    },
}

impl Verb {
    fn acts_on_directory(&self) -> bool {
        use Verb::*;
        matches!(self, Run(_) | Race(_) | Review(_) | Trust(_) | Permissions(_) | Collab(_))
    }
}

/// How the process exits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Denied = 3,
    NeedsAnswer = 4,
    Cancelled = 130,
}

pub fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    relayed::take_context(&mut arguments);
    let (target, arguments, form) = spell_out(arguments);
    let cli = Cli::parse_from(arguments);
    if cli.no_color {
        anstream::ColorChoice::Never.write_global();
    }
    let status = match target {
        Some(target) => execute_there(cli, target),
        None => execute(cli, form).map(|exit| exit as u8),
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        output::error(&error.message, &error.hint);
        (if error.kind == ErrorKind::Usage { Exit::Usage } else { Exit::Failed }) as u8
    }))
}

/// Every verb and option, for checking the manual.
pub fn command() -> clap::Command {
    Cli::command()
}

/// Reads a command line as `main` does, and runs nothing.
pub fn parse(arguments: Vec<OsString>) -> Result<clap::ArgMatches, clap::Error> {
    Cli::command().try_get_matches_from(spell_out(arguments).1)
}

/// Takes out where it runs, and puts in the verb that a message leaves out.
fn spell_out(arguments: Vec<OsString>) -> (Option<Target>, Vec<OsString>, grammar::Form) {
    let command = Cli::command();
    let target = Target::of(&arguments, &command);
    let (arguments, form) =
        grammar::spell_out(target.as_ref().map_or(arguments, |target| target.arguments.clone()), &command);
    (target, arguments, form)
}

fn execute_there(cli: Cli, target: Target) -> Result<u8> {
    let lists = match cli.verb {
        Some(Verb::Tasks(tasks::Args { format, .. }) | Verb::Bg(format)) => Some(format),
        _ => None,
    };
    let front = if matches!(cli.verb, Some(Verb::Mcp { .. })) { Front::Mcp } else { Front::Shell };
    // Like every path in the command, that of --state-dir is the host's.
    let client = Client::new(state_dir(std::env::var_os("SUPERVISE_STATE_DIR"))?, front);
    block_on(remote::run(&client, target, lists))
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .doing("start", "supervise".as_ref())?;
    let outcome = runtime.block_on(work);
    // A read of stdin cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    outcome
}

fn execute(cli: Cli, form: grammar::Form) -> Result<Exit> {
    let verb = match cli.verb {
        _ if cli.list_agents => Verb::Agents(tasks::Format::default()),
        Some(_) if cli.watch => {
            return Err(Error::usage("--watch takes no command or message", "see `supervise watch --help`"));
        }
        None if cli.watch => Verb::Watch(watch::Args { config: cli.config, verb: watch::Verb::Start }),
        Some(verb) => verb,
        None if std::io::stdin().is_terminal() => {
            output::print(&Cli::command().render_help().ansi().to_string());
            return Ok(Exit::Done);
        }
        None => Verb::Mcp { tools: Vec::new() },
    };
    relayed::enter_directory()?;
    let state = state_dir(cli.state_dir)?;
    let front = match verb {
        Verb::Mcp { .. } => Front::Mcp,
        Verb::Ui(_) => Front::Web,
        _ => Front::Shell,
    };
    let mut client = Client::new(state, front);
    if verb.acts_on_directory()
        && let Some(missing) = relayed::missing_directory()
    {
        client.caller.cwd = missing;
    }
    block_on(dispatch(verb, client, form))
}

async fn dispatch(verb: Verb, client: Client, form: grammar::Form) -> Result<Exit> {
    match verb {
        Verb::Run(args) => run::run(&client, *args, form).await,
        Verb::Tasks(args) => tasks::tasks(&client, args).await,
        Verb::Bg(format) => tasks::live(&client, format).await,
        Verb::Logs(args) => logs::logs(&client, args).await,
        Verb::Wait(args) => wait::wait(&client, args).await,
        Verb::Send(args) => send::send(&client, args).await,
        Verb::Approve(args) => approve::approve(&client, args).await,
        Verb::Deny(args) => approve::deny(&client, args).await,
        Verb::Permissions(args) => permissions::permissions(&client, args).await,
        Verb::Trust(args) => trust::trust(&client, args).await,
        Verb::Cancel(args) => cancel::cancel(&client, args).await,
        Verb::Diff(args) => diff::diff(&client, args).await,
        Verb::Undo(args) => undo::undo(&client, args, Direction::Undo).await,
        Verb::Redo(args) => undo::undo(&client, args, Direction::Redo).await,
        Verb::Merge(args) => merge::merge(&client, args).await,
        Verb::Discard(args) => discard::discard(&client, args).await,
        Verb::Review(args) => review::review(&client, args).await,
        Verb::Race(args) => race::race(&client, *args).await,
        Verb::Open(args) => open::open(&client, args).await,
        Verb::Term(verb) => term::term(&client, verb).await,
        Verb::Collab(args) => collab::collab(&client, *args).await,
        Verb::Watch(args) => watch::watch(client, args).await,
        Verb::Ui(args) => ui::ui(client, args).await,
        Verb::Agents(format) => agents::agents(&client, format).await,
        Verb::Doctor(format) => Ok(doctor::doctor(&client, format).await),
        Verb::Config(args) => config::config(&client, args).await,
        Verb::Pair(args) => pair::pair(&client, args).await,
        Verb::Daemon(verb) => daemon::daemon(&client, verb).await,
        Verb::Demo => demo::demo(),
        Verb::Mcp { tools } => {
            let usual = Group::usual(&client.settings()?);
            relayed::tell(Note::Reads { even_if_silent: true });
            mcp::serve(client, if tools.is_empty() { usual } else { tools }).await?;
            Ok(Exit::Done)
        }
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "supervise", &mut script);
            output::print(&String::from_utf8_lossy(&script));
            Ok(Exit::Done)
        }
    }
}

fn state_dir(named: Option<OsString>) -> Result<StateDir> {
    let path = PathBuf::from(named.filter(|path| !path.is_empty()).unwrap_or_else(|| "~/.supervise".into()));
    // No shell expands a `~` in an MCP client's configuration.
    let path = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        (Ok(_), None) => return Err(Error::usage("there is no home directory", "set SUPERVISE_STATE_DIR")),
        (Err(_), _) => path,
    };
    let state = StateDir::at(std::path::absolute(&path).doing("resolve", &path)?);
    state.check_format().map(|()| state)
}
