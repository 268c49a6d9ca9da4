//! Desktop notifications, sent as the client would send them: the daemon has no desktop of its own.

use std::{path::Path, time::Duration};

use super::{
    directories,
    platform::Inheritance,
    process::{Launch, capture},
};
use crate::domain::{environment::Environment, event::Exit, task::Task, text};

pub const PROGRAM: &str = if cfg!(windows) {
    "powershell"
} else if cfg!(target_os = "macos") {
    "osascript"
} else {
    "notify-send"
};
/// The words come as arguments or variables, so that they are never read as a script.
const APPLESCRIPT: [&str; 3] =
    ["on run words_", "display notification (item 3 of words_) with title (item 2 of words_)", "end run"];
const POWERSHELL: &str = "$ErrorActionPreference = 'Stop'; \
    $toasts = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
    $toast = $toasts::GetTemplateContent('ToastText02'); $lines = $toast.GetElementsByTagName('text'); \
    $lines.Item(0).InnerText = $env:TOAST_TITLE; $lines.Item(1).InnerText = $env:TOAST_BODY; \
    $toasts::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe').Show($toast)";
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
    let (body, mut environment) = (text::headline(body, 200), environment.clone());
    let mut command = vec![program.to_string_lossy().into_owned()];
    if cfg!(windows) {
        environment.set("TOAST_TITLE", title);
        environment.set("TOAST_BODY", body);
        command.extend(["-NoProfile", "-NonInteractive", "-Command", POWERSHELL].map(Into::into));
    } else if cfg!(target_os = "macos") {
        command.extend(APPLESCRIPT.into_iter().flat_map(|line| ["-e", line]).map(Into::into));
        // The first word ends the options.
        command.extend(["supervise", title, &body].map(Into::into));
    } else {
        // The body is read as markup, and with C escapes.
        let body = body.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\");
        command.extend(["--app-name=supervise", "--", title, &body].map(Into::into));
    }
    let launch = Launch::new(command, "/".into(), environment, inheritance);
    let captured = capture::run(keeper_program, &launch, PATIENCE).await;
    (captured.exit == Exit::Code(0))
        .then_some(())
        .ok_or_else(|| format!("{PROGRAM} failed: {}", captured.summary()))
}
