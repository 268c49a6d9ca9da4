//! Desktop notifications, sent as the client would send them: the daemon has no desktop of its own.

use std::{path::Path, time::Duration};

use super::{
    directories,
    platform::Inheritance,
    process::{Launch, capture},
};
use crate::domain::{environment::Environment, task::Task, text};

pub const PROGRAM: &str = "notify-send";
const PATIENCE: Duration = Duration::from_secs(5);

/// Says that a task has ended or needs an answer. Without a desktop it does nothing.
pub fn announce(keeper_program: &Path, task: &Task, environment: &Environment, inheritance: Inheritance) {
    let Some(program) = directories::on_path(PROGRAM, environment) else { return };
    let name = task.name.clone().unwrap_or_else(|| task.task_id.to_string());
    let turn = &task.turn;
    let (title, body) = match &turn.pending_permission {
        Some(request) => {
            (format!("{name} needs an answer"), format!("{} {}", task.agent, request.describe()))
        }
        None => {
            let denied = if turn.denials.is_empty() { "" } else { ", with an action denied" };
            (
                format!("{name} is {}{denied}", task.state()),
                turn.error.clone().or(turn.result.clone()).unwrap_or_default(),
            )
        }
    };
    // The body is read as markup, and with C escapes.
    let body = text::headline(&body, 200)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('\\', "\\\\");
    let command =
        vec![program.to_string_lossy().into(), "--app-name=supervise".into(), "--".into(), title, body];
    let launch = Launch::new(command, "/".into(), environment.clone(), inheritance);
    let keeper_program = keeper_program.to_owned();
    tokio::spawn(async move { capture::run(&keeper_program, &launch, PATIENCE).await });
}
