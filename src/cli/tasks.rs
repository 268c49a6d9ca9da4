use std::{collections::HashMap, io, sync::Arc};

use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::{
    Exit, asking,
    output::{self, BOLD, DIM, YELLOW, paint},
    remote::relayed,
};
use crate::{
    adapters::agents::catalog,
    client::{Client, Reader},
    domain::{
        error::Result,
        select::{self, Filter},
        task::{Status, Task, TaskId},
        text,
        usage::Usage,
    },
};

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Args {
    /// Only this agent's tasks
    #[arg(long)]
    agent: Option<String>,
    /// Only tasks with this status
    #[arg(long)]
    status: Option<Status>,
    /// How many to show; 0 for all
    #[arg(short = 'n', default_value_t = 20, value_name = "COUNT")]
    count: usize,
    /// List another machine's tasks, through ssh; repeat it for one list of several
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    #[command(flatten)]
    pub format: Format,
}

pub async fn tasks(client: &Client, Args { agent, status, count, format, .. }: Args) -> Result<Exit> {
    let filter = Filter {
        agent: agent.map(catalog::full_name),
        status,
        limit: (count > 0).then_some(count),
        ..Filter::default()
    };
    show(client, filter, format).await
}

pub async fn live(client: &Client, format: Format) -> Result<Exit> {
    show(client, Filter { live_only: true, ..Filter::default() }, format).await
}

async fn show(client: &Client, filter: Filter, format: Format) -> Result<Exit> {
    let is_filtered = filter.live_only || filter.agent.is_some() || filter.status.is_some();
    let listing = Reader::open(client).await?.list(filter).await?;
    listing.warnings.iter().for_each(|warning| output::note(&paint(YELLOW, &format!("! {warning}"))));
    if format.json {
        output::leave_if_unread(output::json(&HashMap::from([("tasks", listing.tasks)])));
        return Ok(Exit::Done);
    }
    output::note(&paint(DIM, &format!("state: {}", client.state.root().display())));
    match (&listing.tasks[..], is_filtered) {
        ([], true) => {
            output::print(&relayed::addressed("No such tasks. `supervise tasks` lists them all.\n"))
        }
        ([], false) => {
            output::print(&relayed::addressed("No tasks yet. Start one with `supervise \"your message\"`.\n"))
        }
        (tasks, _) => {
            output::print(&table(&select::as_tree(tasks), &[], output::columns(io::stdout())));
            for request in tasks.iter().filter_map(|task| task.turn.pending_permission.as_ref()) {
                let waiting = format!("{} {}", request.task_id, request.summary(200));
                output::print(&format!(
                    "{}\n  {}\n",
                    paint(YELLOW, &format!("? {waiting}")),
                    paint(DIM, &asking::how_to_answer(request))
                ));
            }
            for (task, kept) in
                tasks.iter().flat_map(|task| task.kept_processes.iter().map(move |kept| (task, kept)))
            {
                output::print(&(paint(YELLOW, &format!("{} keeps running: {kept}", task.task_id)) + "\n"));
            }
            let total =
                tasks.iter().fold(Usage::default(), |total, task| total + task.usage.with_gaps_marked());
            let cost = total.cost_label().unwrap_or_else(|| "unknown".into());
            let rest = if tasks.len() < listing.matching {
                format!(" of {} (-n 0 shows all)", listing.matching)
            } else {
                String::new()
            };
            output::print(&(paint(DIM, &format!("{} task(s){rest}; total cost {cost}", tasks.len())) + "\n"));
        }
    }
    Ok(Exit::Done)
}

/// Rows that are numbered, or else start with their `hosts`. Prompts are cut to fit `columns`.
pub fn table(tasks: &[Arc<Task>], hosts: &[&str], columns: Option<usize>) -> String {
    let now = Timestamp::now();
    let parents = tasks.iter().map(|task| (task.task_id, task.parent)).collect();
    let cells = |(index, task): (usize, &Arc<Task>)| {
        let is_denied = task.turn.status == Status::Done && !task.turn.denials.is_empty();
        let prompt = text::headline(task.title(), 200);
        [
            hosts.get(index).map_or_else(|| (index + 1).to_string(), |&host| host.into()),
            format!("{}{}", branch(task.task_id, &parents), task.task_id),
            match task.turn.verdict {
                Some(verdict) => format!("{}, {verdict}", task.state()),
                None => if is_denied { "done, denied" } else { task.state() }.into(),
            },
            text::headline(&task.agent, 20),
            text::duration(task.elapsed(now)),
            task.usage.cost_label().unwrap_or_else(|| "?".into()),
            task.total_output_lines.to_string(),
            task.name.as_ref().map_or_else(|| prompt.clone(), |name| format!("[{name}] {prompt}")),
        ]
    };
    let first = if hosts.is_empty() { "#" } else { "HOST" };
    let header = [first, "ID", "STATUS", "AGENT", "TIME", "COST", "LINES", "PROMPT"].map(String::from);
    let rows: Vec<[String; 8]> = [header].into_iter().chain(tasks.iter().enumerate().map(cells)).collect();
    let widths: [usize; 7] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let room = columns.map_or(80, |columns| {
        columns.saturating_sub(widths.iter().sum::<usize>() + 2 * widths.len()).max(12)
    });
    let mut table = String::new();
    for (row, task) in rows.iter().zip([None].into_iter().chain(tasks.iter().map(Some))) {
        let style = |column| match (task, column) {
            (None, _) => BOLD,
            (Some(task), 2) => output::status_style(task),
            _ => anstyle::Style::new(),
        };
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let padded = if matches!(column, 1..=3) || (column == 0 && !hosts.is_empty()) {
                format!("{cell:<width$}  ")
            } else {
                format!("{cell:>width$}  ")
            };
            table += &paint(style(column), &padded);
        }
        table += &(paint(style(7), &output::fit(&row[7], room)) + "\n");
    }
    table
}

/// What marks a task as standing below its parent.
fn branch(task: TaskId, parents: &HashMap<TaskId, Option<TaskId>>) -> String {
    let listed_parent = |task: &TaskId| parents[task].filter(|parent| parents.contains_key(parent));
    match std::iter::successors(Some(task), listed_parent).take(parents.len()).count() {
        1 => String::new(),
        levels => format!("{}└ ", "  ".repeat(levels - 2)),
    }
}
