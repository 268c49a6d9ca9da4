//! `supervise race`

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anstyle::Style;
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::{
    Exit, asking,
    output::{self, BOLD, CYAN, DIM, YELLOW, paint},
    piped,
    remote::relayed,
    run::{Interrupts, Terms},
    trust,
};
use crate::{
    adapters::{platform::Keyboard, remote::messages::Note},
    client::Client,
    domain::{
        error::{Error, Result},
        race::{self, Standings},
        select::Selector,
    },
    msgs::protocol::{Cancel, Presence, Prompt, StartRace, WatchRace},
};

/// The table shows seconds.
const TICK: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Args {
    /// The agents, between commas; or a race's id, to follow it again
    agents: String,
    /// The request. `-` takes it from stdin
    message: Vec<String>,
    /// Cancel the rest as soon as one passes
    #[arg(long)]
    first: bool,
    #[command(flatten)]
    terms: Terms,
    /// Print the race's id and return at once
    #[arg(long)]
    bg: bool,
    /// Print the standings as JSON
    #[arg(long)]
    json: bool,
}

pub async fn race(client: &Client, args: Args) -> Result<Exit> {
    let (mut keyboard, message) = (Keyboard::open(), args.message.join(" "));
    let is_new = !(race::is_id(&args.agents) && message.is_empty());
    if is_new && message.trim().is_empty() {
        return Err(Error::usage(
            "the message is blank",
            "put it after the agents: supervise race claude,codex \"fix the test\"",
        ));
    }
    let start = if is_new {
        let settings = client.settings()?;
        let agents: Vec<String> =
            args.agents.split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect();
        let (text, presence) =
            (piped::complete(message, &settings)?, Presence::of(args.bg, keyboard.is_some()));
        let prompt = Prompt { text, presence, ..args.terms.into() };
        if let Some(keyboard) = &mut keyboard {
            for agent in &agents {
                trust::offer_for(
                    client,
                    keyboard,
                    &Prompt { agent: Some(agent.clone()), ..prompt.clone() },
                    &settings,
                )
                .await;
            }
        }
        Some(StartRace { agents, prompt, first: args.first })
    } else {
        None
    };
    let mut interrupts = Interrupts::catch(client)?;
    let standings = match start {
        Some(start) => client.call(start).await?,
        None => client.call(WatchRace { race_id: args.agents, seen: None, limit: None }).await?,
    };
    let race_id = standings.race_id.clone();
    relayed::tell(Note::FollowsRace(race_id.clone()));
    if args.bg {
        output::note(&paint(DIM, &relayed::addressed(&format!("follow it with `supervise race {race_id}`"))));
        output::leave_if_unread(if args.json {
            output::json(&json!({"race_id": race_id}))
        } else {
            output::verbatim(&format!("{race_id}\n"))
        });
        return Ok(Exit::Done);
    }
    tokio::select! {
        ended = follow(client, standings, keyboard) => Ok(report(&ended?, args.json)),
        () = interrupts.next() => {
            if io::stderr().is_terminal() {
                // The terminal has echoed ^C where the table would start.
                output::note("");
            }
            // Leaving a race that was only being followed cancels nothing.
            if is_new {
                tokio::select! { ended = cancel(client, race_id, args.json) => ended?, () = interrupts.next() => {} }
            }
            Ok(Exit::Cancelled)
        }
    }
}

/// Returns when the race is over, or has a request that cannot be asked at a keyboard.
async fn follow(
    client: &Client,
    mut standings: Standings,
    mut keyboard: Option<Keyboard>,
) -> Result<Standings> {
    let is_live = io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
    while !standings.is_over {
        if let Some((task, request)) =
            standings.waiting().and_then(|task| Some((task, task.turn.pending_permission.as_ref()?)))
        {
            let Some(keyboard) = &mut keyboard else { break };
            if !asking::attend(client, keyboard, task, request).await? {
                break;
            }
        }
        let _drawn = is_live.then(|| Drawn::table(&standings));
        let next = || {
            client.call(WatchRace {
                race_id: standings.race_id.clone(),
                seen: Some(standings.revision),
                limit: is_live.then_some(TICK),
            })
        };
        // If the daemon has died, the next one knows how things stand.
        standings = match next().await {
            Err(_) => next().await?,
            Ok(later) => later,
        };
    }
    Ok(standings)
}

pub async fn cancel(client: &Client, race_id: String, as_json: bool) -> Result<()> {
    let mut seen = None;
    loop {
        let standings = client.call(WatchRace { race_id: race_id.clone(), seen, limit: None }).await?;
        if standings.is_over {
            report(&standings, as_json);
            return Ok(());
        }
        let live = standings.entrants.iter().chain(&standings.judge).filter(|task| task.is_live());
        join_all(live.map(|task| client.call(Cancel { task: Selector::Id(task.task_id), turn: None }))).await;
        seen = Some(standings.revision);
    }
}

/// So many lines on stderr, which are wiped when it is dropped.
struct Drawn(usize);

impl Drawn {
    fn table(standings: &Standings) -> Self {
        let table = table(standings);
        // A line that wrapped could not be counted.
        eprint!("\x1b[?7l");
        output::prompt(&table);
        eprint!("\x1b[?7h");
        Self(table.lines().count())
    }
}

impl Drop for Drawn {
    fn drop(&mut self) {
        eprint!("\r\x1b[{}A\x1b[J", self.0);
    }
}

fn table(standings: &Standings) -> String {
    let rows: Vec<_> =
        [Standings::COLUMNS.map(String::from)].into_iter().chain(standings.rows(Timestamp::now())).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let mut table = String::new();
    for (row, task) in rows.iter().zip([None].into_iter().chain(standings.entrants.iter().map(Some))) {
        for (column, cell) in row.iter().enumerate() {
            let style =
                task.map_or(BOLD, |task| if column == 2 { output::status_style(task) } else { Style::new() });
            let padding = if column + 1 == row.len() { 0 } else { width(column) + 2 - cell.width() };
            table += &(paint(style, cell) + &" ".repeat(padding));
        }
        table.push('\n');
    }
    table
}

fn report(standings: &Standings, as_json: bool) -> Exit {
    let winner = standings.winner().map(|task| task.task_id);
    if as_json {
        let fields = json!({"race_id": standings.race_id, "running": !standings.is_over, "winner": winner, "tasks": standings.entrants});
        output::leave_if_unread(output::json(&fields));
    } else {
        output::print(&table(standings));
    }
    standings.remarks().iter().for_each(|remark| output::note(&paint(YELLOW, &format!("! {remark}"))));
    if let Some((task, request)) =
        standings.waiting().and_then(|task| Some((task, task.turn.pending_permission.as_ref()?)))
    {
        asking::show(task, request);
        output::note(&relayed::addressed(&format!(
            "{}, then `supervise race {}`",
            asking::how_to_answer(request),
            standings.race_id
        )));
        return Exit::NeedsAnswer;
    }
    let others: Vec<_> = standings.others().map(|id| id.to_string()).collect();
    let advice = [
        Some(winner.map_or("None passed.".into(), |id| format!("Nothing is merged. Read the winner's work, and take it:\n  supervise diff {id}\n  supervise merge {id} && supervise discard {id}"))),
        (!others.is_empty()).then(|| format!("Drop the {}:\n  supervise discard --force {}", if winner.is_some() { "others" } else { "attempts" }, others.join(" "))),
    ];
    advice.iter().flatten().for_each(|advice| output::note(&paint(CYAN, &relayed::addressed(advice))));
    if winner.is_some() { Exit::Done } else { Exit::Failed }
}
