use std::{
    collections::{BTreeMap, HashMap},
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use futures_util::stream::FuturesUnordered;
use tokio_stream::StreamExt;

use super::{
    Exit,
    output::{self, DIM, paint},
    remote::relayed,
    sheet::Sheet,
    tasks, turn,
};
use crate::{
    adapters::{
        agents::catalog,
        remote::messages::{Note, Stream},
    },
    client::{Client, Reader},
    domain::{
        error::{Error, Result},
        select::{Filter, Selector},
        summary::Summary,
        task::{Task, TaskId},
        transcript::{View, Window},
    },
    msgs::protocol::{List, SurveyTasks, Watch},
};

const PICKER_ROWS: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// An id, part of one, a name, `latest` or `running` [default: ask, or this directory's latest]
    task: Option<String>,
    /// How many earlier lines to show; 0 for none, -1 for all
    #[arg(short = 'n', default_value_t = 200, allow_negative_numbers = true, value_name = "LINES", value_parser = clap::value_parser!(i64).range(-1..))]
    earlier: i64,
    /// Follow every running task, and those that start later
    #[arg(long, conflicts_with = "task")]
    all: bool,
    /// Show the agent's own stream
    #[arg(long)]
    raw: bool,
    /// Go on after the task ends, for its later turns
    #[arg(short, long)]
    follow: bool,
    /// Print what is there and exit
    #[arg(long, conflicts_with = "follow")]
    no_follow: bool,
    /// Only this agent's tasks
    #[arg(long)]
    agent: Option<String>,
}

pub async fn logs(client: &Client, args: Args) -> Result<Exit> {
    let view = View::raw_if(args.raw || !client.settings()?.compact);
    let opening = Window { last: args.earlier.try_into().ok(), ..Window::from_line(view, 0) };
    let filter = Filter { agent: args.agent.map(catalog::full_name), ..Filter::default() };
    let reader = Reader::open(client).await?;
    if relayed::progress().is_none() {
        output::note(&paint(DIM, &format!("state: {}", client.state.root().display())));
    }
    if args.all && args.no_follow {
        for task in reader.list(Filter { live_only: true, ..filter }).await?.tasks.iter().rev() {
            print(&reader, task.task_id, resumed(task.task_id, opening), &tag(task.task_id), false).await?;
        }
        return Ok(Exit::Done);
    }
    if args.all {
        return follow_all(client, filter, opening).await;
    }
    let selector = match args.task {
        _ if let Some(id) = relayed::resumed_task() => Selector::Id(id),
        Some(task) if filter.agent.is_none() => task.into(),
        Some(task) => {
            let summaries: Vec<_> =
                reader.list(filter).await?.tasks.iter().map(|task| Summary::of(task)).collect();
            Selector::Id(Selector::from(task).pick(summaries.iter())?.task_id)
        }
        None if io::stdin().is_terminal() && io::stderr().is_terminal() => pick(&reader, filter).await?,
        None => Selector::LatestIn { directory: client.caller.cwd.clone(), agent: filter.agent },
    };
    let id = reader.find(selector).await?.task_id;
    relayed::tell(Note::Follows(id));
    let (task, mut line) = print(&reader, id, resumed(id, opening), "", !args.no_follow).await?;
    if !args.follow {
        return Ok(if args.no_follow && turn::exit(&task) == Exit::Failed {
            Exit::Failed
        } else {
            Exit::Done
        });
    }
    let mut revision = None;
    loop {
        let listing =
            List { filter: Filter { limit: Some(0), ..Filter::default() }, after_revision: revision };
        revision = Some(client.call(listing).await?.revision);
        (_, line) = print(&Reader::open(client).await?, id, Window::from_line(view, line), "", true).await?;
    }
}

/// Prints from `window` to the end of what is there or, with `follows`, to the end of the turn.
/// Gives the task and the next line.
async fn print(
    reader: &Reader<'_>,
    task: TaskId,
    window: Window,
    tag: &str,
    follows: bool,
) -> Result<(Arc<Task>, u64)> {
    let mut seen = reader.watch(Watch::now(Selector::Id(task), Some(window.without_lines()))).await?;
    let (mut follower, mut sheet) = (reader.follow(task, seen.page.from_line)?, Sheet::new(window.view, tag));
    let shown = |line| Note::Shown(vec![(task, line)]);
    relayed::page(Stream::Stdout, shown(follower.line()), || ());
    loop {
        while let Some(batch) = follower.pull(&seen.page)? {
            batch.lines().for_each(|line| window.view.items(line, |kind, text| sheet.add(kind, &text)));
            output::leave_if_unread(relayed::page(Stream::Stdout, shown(follower.line()), || sheet.print()));
        }
        if !follows || !seen.task.is_live() {
            return Ok((seen.task, follower.line()));
        }
        let rest = Window::from_line(window.view, follower.line()).without_lines();
        let more = Watch {
            seen: Some(seen.task.situation().into()),
            ..Watch::until_output(Selector::Id(task), rest)
        };
        seen = reader.watch(more).await?;
    }
}

fn resumed(task: TaskId, opening: Window) -> Window {
    relayed::resumed_line(task).map_or(opening, |line| Window::from_line(opening.view, line))
}

fn tag(task: TaskId) -> String {
    format!("[task-{}] ", task.counter)
}

async fn follow_all(client: &Client, filter: Filter, opening: Window) -> Result<Exit> {
    let mut tasks = BTreeMap::new();
    client.call(SurveyTasks).await?.apply_to(&mut tasks);
    let reader = &Reader::open(client).await?;
    let ended = tasks.values().filter(|task| !task.is_live());
    let (known, mut unseen): (Vec<_>, _) =
        match relayed::progress().and_then(|progress| progress.lines.clone()) {
            Some(lines) => (lines.into_iter().collect(), Window::from_line(opening.view, 0)),
            None => (ended.map(|task| (task.task_id, task.total_output_lines)).collect(), opening),
        };
    // The line that each task has been printed up to, or `None` while it is being printed.
    let mut printed: HashMap<TaskId, Option<u64>> =
        known.iter().map(|&(id, line)| (id, Some(line))).collect();
    relayed::page(Stream::Stdout, Note::Shown(known), || ());
    let mut followers = FuturesUnordered::new();
    let mut changed = Box::pin(client.call(SurveyTasks));
    loop {
        for task in tasks.values() {
            let window = match printed.get(&task.task_id) {
                None => unseen,
                Some(&Some(line)) if line < task.total_output_lines => Window::from_line(opening.view, line),
                Some(_) => continue,
            };
            if !filter.passes(&Summary::of(task)) {
                continue;
            }
            let id = task.task_id;
            printed.insert(id, None);
            followers.push(async move { print(reader, id, window, &tag(id), true).await });
        }
        unseen = Window::from_line(opening.view, 0);
        tokio::select! {
            Some(seen) = followers.next() => {
                let (task, line) = seen?;
                printed.insert(task.task_id, Some(line));
            }
            latest = &mut changed => {
                latest?.apply_to(&mut tasks);
                changed.set(client.call(SurveyTasks));
            }
        }
    }
}

async fn pick(reader: &Reader<'_>, filter: Filter) -> Result<Selector> {
    let tasks = reader.list(Filter { limit: Some(PICKER_ROWS), ..filter }).await?.tasks;
    match &tasks[..] {
        [] => {
            return Err(Error::refused(
                "there are no tasks yet",
                "start one with `supervise \"your message\"`",
            ));
        }
        [only] => return Ok(Selector::Id(only.task_id)),
        _ => output::note(&tasks::table(&tasks, &[], output::columns(io::stderr()))),
    }
    let _ = io::stderr().write_all(b"Which task? [1] ");
    let (mut answer, _listening) = (String::new(), relayed::listen());
    if io::stdin().read_line(&mut answer).unwrap_or(0) == 0 {
        return Err(Error::usage("no task was chosen", "type its number, or name it as an argument"));
    }
    let answer = Some(answer.trim()).filter(|answer| !answer.is_empty()).unwrap_or("1");
    match answer.parse::<usize>() {
        Ok(number) => {
            tasks.get(number.wrapping_sub(1)).map(|task| Selector::Id(task.task_id)).ok_or_else(|| {
                Error::usage(format!("there is no row {number}"), format!("choose from 1 to {}", tasks.len()))
            })
        }
        Err(_) => Ok(answer.to_owned().into()),
    }
}
