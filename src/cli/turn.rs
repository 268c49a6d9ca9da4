//! Showing one turn: while it runs, and when it has ended.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
    time::Duration,
};

use futures_util::future::{MaybeDone, maybe_done};
use jiff::{Timestamp, tz::TimeZone};

use super::{
    Exit, asking,
    output::{self, DIM, YELLOW, paint},
    remote::relayed,
    sheet::{self, Sheet},
};
use crate::{
    adapters::{
        platform::Keyboard,
        remote::messages::{Note, Stream},
        store::records,
    },
    client::{Client, Reader},
    domain::{
        error::Result,
        review::Verdict,
        select::Selector,
        task::{Status, Task},
        text,
        transcript::{Kind, View, Window},
    },
    msgs::protocol::{Watch, Watched},
};

const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const FRAME: Duration = Duration::from_millis(100);

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Display {
    /// Show the transcript on stderr as it happens
    #[arg(short, long, conflicts_with = "raw")]
    pub verbose: bool,
    /// Print the task's record in place of the answer
    #[arg(long)]
    pub json: bool,
    /// Print the agent's own stream in place of the answer
    #[arg(long, conflicts_with = "json")]
    pub raw: bool,
}

/// If the daemon dies, the disk has the truth about the turn.
pub async fn watch(client: &Client, watch: Watch) -> Result<Watched> {
    let seen = async || Reader::open(client).await?.watch(watch.clone()).await;
    match seen().await {
        Err(_) => seen().await,
        seen => seen,
    }
}

/// Shows the turn's progress until it ends, or has a request that cannot be asked at a keyboard.
pub async fn follow(
    client: &Client,
    mut task: Arc<Task>,
    display: Display,
    mut keyboard: Option<Keyboard>,
) -> Result<Arc<Task>> {
    let mut live_line = LiveLine::new(display);
    relayed::tell(Note::Follows(task.task_id));
    let first_line = relayed::resumed_line(task.task_id).unwrap_or(task.turn.turn_first_line + 1);
    let mut window = if display.raw || display.verbose {
        Some(Window::from_line(View::raw_if(display.raw), first_line))
    } else {
        live_line.is_shown.then(|| Window::glimpse(first_line))
    };
    let mut frames = tokio::time::interval(FRAME);
    let mut announced = "running";
    // The next turn replaces this one's record, which a slow reader may not have come to by then.
    let (id, turn) = (task.task_id, task.run());
    let await_end = || maybe_done(watch(client, Watch::until_end(Selector::Id(id), None)));
    let mut end = std::pin::pin!(await_end());
    let mut below = std::pin::pin!(asking::next_below(client, id));
    let mut has_warned = false;
    loop {
        if let Some(gap) = task.turn.not_covered.as_ref().filter(|_| !has_warned) {
            live_line.clear();
            warn(gap);
            has_warned = true;
        }
        if let Some(progress) = task.turn.snapshot_progress.as_ref().filter(|_| !live_line.is_shown) {
            output::note(&paint(DIM, progress));
        }
        if let Some(request) = &task.turn.pending_permission {
            live_line.clear();
            let Some(keyboard) = &mut keyboard else { return Ok(task) };
            if !asking::attend(client, keyboard, &task, request).await? {
                return Ok(task);
            }
            task = watch(client, Watch::now(Selector::Id(task.task_id), None)).await?.task;
            end.set(await_end());
            continue;
        }
        if !live_line.is_shown
            && task.is_live()
            && std::mem::replace(&mut announced, task.state()) != task.state()
        {
            output::note(&paint(DIM, &format!("{} is {}", task.task_id, state(&task))));
        }
        let next = if task.is_live() {
            Watch {
                wakes_on_output: window.is_some(),
                seen: Some(task.situation().into()),
                ..Watch::until_end(Selector::Id(id), window)
            }
        } else {
            let rest = |window: Window| Window {
                max_lines: Some(task.total_output_lines.saturating_sub(window.since_line)),
                ..window
            };
            Watch::now(Selector::Id(id), window.map(rest))
        };
        let mut call = std::pin::pin!(watch(client, next));
        let seen = loop {
            tokio::select! {
                biased;
                _ = frames.tick(), if live_line.is_shown => live_line.draw(&task),
                () = &mut end, if matches!(*end, MaybeDone::Future(_)) => {}
                seen = &mut call => match seen {
                    Ok(seen) => break seen,
                    // How the turn ended says more than why its last lines cannot be read.
                    Err(error) => {
                        let ended = end.as_mut().take_output().and_then(Result::ok).map(|ended| ended.task);
                        return ended.filter(|task| !task.is_live()).ok_or(error);
                    }
                },
                child = &mut below, if keyboard.is_some() => {
                    live_line.clear();
                    if let (Some(at_hand), Some(request)) = (&mut keyboard, &child.turn.pending_permission)
                        && !asking::attend(client, at_hand, &child, request).await?
                    {
                        keyboard = None;
                    }
                    below.set(asking::next_below(client, id));
                }
            }
        };
        if seen.task.run() != turn
            && let Some(Ok(Watched { task: ended, .. })) = end.as_mut().take_output()
            && !ended.is_live()
        {
            task = ended;
            continue;
        }
        window = window.map(|window| Window { since_line: seen.page.to_line, ..window });
        // The report says how the turn ended.
        let items = || {
            seen.page.items.iter().filter(|item| !matches!(item.0, Kind::Done | Kind::Failed | Kind::Note))
        };
        let shown = || Note::Shown(vec![(id, seen.page.to_line)]);
        let show_raw = || {
            let mut sheet = Sheet::new(View::Raw, "");
            seen.page.items.iter().for_each(|item| sheet.add(item.0, &item.1));
            sheet.print()
        };
        if display.raw && relayed::page(Stream::Stdout, shown(), show_raw).is_err() {
            window = None;
        } else if display.verbose && items().next().is_some() {
            live_line.clear();
            let lines = items().map(sheet::painted).collect::<Vec<_>>().join("\n");
            relayed::page(Stream::Stderr, shown(), || output::note(&lines));
        } else if let Some(item) = items().next_back() {
            live_line.activity = text::headline(&item.to_string(), 400);
        }
        if task.is_live() {
            task = seen.task;
        }
        let last_line = task.total_output_lines.min(seen.page.total_lines);
        if !task.is_live() && window.is_none_or(|window| window.since_line >= last_line) {
            live_line.clear();
            task.turn.not_covered.iter().filter(|_| !has_warned).for_each(warn);
            return Ok(task);
        }
    }
}

fn warn(remark: impl std::fmt::Display) {
    output::note(&paint(YELLOW, &relayed::addressed(&format!("! {remark}"))));
}

fn state(task: &Task) -> String {
    match task.turn.resumes_at {
        Some(at) => format!(
            "queued until a usage limit resets at {}",
            at.to_zoned_datetime(TimeZone::system()).strftime("%a %H:%M:%S")
        ),
        None => task.turn.snapshot_progress.as_deref().unwrap_or(task.state()).into(),
    }
}

/// Prints the answer on stdout, and all else about a finished turn on stderr.
pub fn report(task: &Task, display: Display) -> Result<Exit> {
    let result = records::whole_result(task)?;
    let print = || match result.filter(|result| !result.is_empty()) {
        _ if relayed::progress().is_some_and(|progress| progress.has_answered) => Ok(()),
        result if display.json => {
            let mut whole = task.clone();
            whole.turn.result = result.or(whole.turn.result);
            output::json(&whole)
        }
        Some(answer) if !display.raw && task.turn.status == Status::Done => {
            output::verbatim(&if answer.ends_with('\n') { answer } else { answer + "\n" })
        }
        _ => Ok(()),
    };
    let printed = relayed::page(Stream::Stdout, Note::Answered, print);
    // The exit status is the turn's, even if nobody read the answer.
    if printed.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        output::leave_if_unread(printed);
    }
    task.remarks().iter().for_each(warn);
    task.turn.changed.lines().iter().for_each(|line| output::note(&paint(DIM, line)));
    task.turn.proof.lines().iter().for_each(|line| output::note(&paint(DIM, line)));
    let evidence = task.turn.proof.evidence();
    if !evidence.is_empty() {
        output::note(&text::inert(&evidence));
    }
    if let Some(error) = &task.turn.error {
        output::error(error, task.turn.hint.as_deref().unwrap_or_default());
    }
    if let Some(request) = &task.turn.pending_permission {
        asking::show(task, request);
        output::note(&asking::how_to_answer(request));
    }
    if task.has_finished_plan() {
        output::note(&paint(
            DIM,
            &relayed::addressed(&format!(
                "that is only a plan; carry it out with `supervise -r {} \"go ahead\"`",
                task.task_id
            )),
        ));
    }
    show_whereabouts(task);
    let exit = exit(task);
    let verdict = match exit {
        Exit::Done => "✓".into(),
        Exit::Denied => format!("✓ with {} denied ·", task.turn.denials.len()),
        Exit::NeedsAnswer => "… waiting ·".into(),
        _ if task.turn.verdict == Some(Verdict::Fail) => "✗ not approved ·".into(),
        _ => format!("✗ {} ·", task.state()),
    };
    let footer = format!("{} · {}", task.footer(Timestamp::now()), task.task_id);
    output::note(&format!("{} {}", paint(output::status_style(task), &verdict), paint(DIM, &footer)));
    Ok(exit)
}

pub fn show_whereabouts(task: &Task) {
    let [merge, discard] =
        ["merge", "discard"].map(|verb| relayed::addressed(&format!("`supervise {verb} {}`", task.task_id)));
    task.whereabouts(&merge, &discard).iter().for_each(|place| output::note(&paint(output::CYAN, place)));
}

pub fn exit(task: &Task) -> Exit {
    match task.turn.status {
        Status::Done if task.turn.verdict == Some(Verdict::Fail) => Exit::Failed,
        Status::Done if task.turn.verdict.is_none() && !task.turn.denials.is_empty() => Exit::Denied,
        Status::Failed | Status::Interrupted => Exit::Failed,
        Status::Canceled => Exit::Cancelled,
        Status::Waiting => Exit::NeedsAnswer,
        Status::Done | Status::Queued | Status::Running => Exit::Done,
    }
}

/// The one line in a terminal that says what the agent is doing, and for how long.
struct LiveLine {
    is_shown: bool,
    activity: String,
    frame: usize,
}

impl LiveLine {
    fn new(display: Display) -> Self {
        let can_redraw =
            io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self { is_shown: can_redraw && !display.raw, activity: String::new(), frame: 0 }
    }

    fn draw(&mut self, task: &Task) {
        self.frame += 1;
        let elapsed = text::duration(task.elapsed(Timestamp::now()));
        let state = Some(state(task)).filter(|state| state != "running");
        let state = state.map_or_else(String::new, |state| format!(" · {state}"));
        let line = format!(
            "{} {} · {elapsed}{state}  {}",
            SPINNER[self.frame % SPINNER.len()],
            task.agent,
            self.activity
        );
        let line = output::fit(&line, output::columns(io::stderr()).unwrap_or(80).saturating_sub(1));
        let _ = io::stderr().write_all(format!("\r{line}\x1b[K").as_bytes());
    }

    fn clear(&self) {
        if self.is_shown {
            let _ = io::stderr().write_all(b"\r\x1b[K");
        }
    }
}

impl Drop for LiveLine {
    fn drop(&mut self) {
        self.clear();
    }
}
