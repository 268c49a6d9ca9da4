//! Desktop notifications, sent as the client would send them: the daemon has no desktop of its own.

use std::{path::Path, time::Duration};

use super::{
    directories,
    platform::Inheritance,
    process::{Launch, capture},
};
use crate::domain::{environment::Environment, event::Exit, task::Task, text};

pub const PROGRAM: &str = "notify-send";
const PATIENCE: Duration = Duration::from_secs(5);

/// Says that a task has ended or needs an answer. Without a desktop it does nothing.
pub fn announce(keeper_program: &Path, task: &Task, environment: &Environment, inheritance: Inheritance) {
    let name = task.name.clone().unwrap_or_else(|| task.task_id.to_string());
    let turn = &task.turn;
    let (title, body) = match &turn.pending_permission {
        Some(request) => {
            (format!("{name} needs an answer"), format!("{} {}", task.agent, request.summary(170)))
        }
        None => {
            let denied = if turn.denials.is_empty() { "" } else { ", with an action denied" };
            (
                format!("{name} is {}{denied}", task.state()),
                turn.error.clone().or(turn.result.clone()).unwrap_or_default(),
            )
        }
    };
    let (keeper_program, environment) = (keeper_program.to_owned(), environment.clone());
    tokio::spawn(async move { send(&keeper_program, &title, &body, &environment, inheritance).await });
}

/// The error says why nothing was shown.
pub async fn send(
    keeper_program: &Path,
    title: &str,
    body: &str,
    environment: &Environment,
    inheritance: Inheritance,
) -> Result<(), String> {
    let program =
        directories::on_path(PROGRAM, environment).ok_or(format!("{PROGRAM} is not on the PATH"))?;
    // The body is read as markup, and with C escapes.
    let body = text::headline(body, 200)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('\\', "\\\\");
    let command = vec![
        program.to_string_lossy().into(),
        "--app-name=supervise".into(),
        "--".into(),
        title.into(),
        body,
    ];
    let launch = Launch::new(command, "/".into(), environment.clone(), inheritance);
    let captured = capture::run(keeper_program, &launch, PATIENCE).await;
    (captured.exit == Exit::Code(0))
        .then_some(())
        .ok_or_else(|| format!("{PROGRAM} failed: {}", captured.summary()))
}
