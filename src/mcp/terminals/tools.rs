use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::replies;
use crate::{
    domain::{
        error::{Error, Result},
        terminal::{Input, Until, Wait},
    },
    mcp::tool::{Answer, Invocation, Nothing},
    msgs::{
        protocol::{CloseTerminal, ListTerminals, SpawnTerminal, UseTerminal},
        terminal::Shown,
    },
};

const PATTERN_MS: u64 = 30_000;

// A JSON number need not be whole. A fraction is rounded up, so that only 0 means no wait.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
struct Milliseconds(u64);

impl TryFrom<f64> for Milliseconds {
    type Error = &'static str;

    fn try_from(count: f64) -> Result<Self, Self::Error> {
        if count < 0.0 { Err("a time cannot be negative") } else { Ok(Self(count.ceil() as u64)) }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Spawn {
    /// A command line for the user's shell.
    command: String,
    cwd: Option<PathBuf>,
    /// Variables to add.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Default 120.
    cols: Option<u64>,
    /// Default 30.
    rows: Option<u64>,
    /// The longest wait. Default 2000; 0 returns at once.
    wait_ms: Option<Milliseconds>,
    /// Wait for this regex instead.
    wait_for: Option<String>,
    /// Keep it running after this client disconnects.
    #[serde(default)]
    keep: bool,
}

pub async fn spawn(invocation: Invocation, call: Spawn) -> Result<Answer> {
    let wait = wait(&invocation, call.wait_for, call.wait_ms, 2000)?;
    let (cwd, size) = (
        call.cwd.filter(|cwd| !cwd.as_os_str().is_empty()),
        (call.cols.unwrap_or(120), call.rows.unwrap_or(30)),
    );
    let shown = invocation
        .client
        .call(SpawnTerminal {
            command: call.command,
            cwd,
            env: call.env,
            size,
            keep: call.keep,
            wait: wait.clone(),
        })
        .await?;
    let terminal = &shown.terminal;
    let own = json!({"command": replies::command(terminal), "cwd": terminal.cwd, "size": terminal.size.to_string()});
    Ok(replies::screen(&shown, &wait, own))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SendInput {
    session_id: String,
    /// Several lines go as one paste.
    text: String,
    /// Default true.
    press_enter: Option<bool>,
    /// The longest wait. Default 2000, or 30000 with waitFor; 0 returns at once.
    wait_ms: Option<Milliseconds>,
    /// Wait for this regex instead, as wait_for does.
    wait_for: Option<String>,
    /// For a password: it is kept nowhere, unless the program echoes it.
    #[serde(default)]
    secret: bool,
}

pub async fn send_input(invocation: Invocation, call: SendInput) -> Result<Answer> {
    let wait = wait(&invocation, call.wait_for, call.wait_ms, 2000)?;
    let input = Input::Text {
        text: call.text,
        presses_enter: call.press_enter.unwrap_or(true),
        is_secret: call.secret,
    };
    let shown = operate(
        &invocation,
        UseTerminal { input: Some(input), ..UseTerminal::waiting(call.session_id, wait.clone()) },
    )
    .await?;
    Ok(replies::screen(&shown, &wait, json!({})))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct SendKeys {
    session_id: String,
    /// Such as enter, down, q, ctrl+x, shift+tab, f5, click:ROW,COL or scroll_up.
    keys: Vec<String>,
    /// The least time between keys. By default each follows once the last is dealt with.
    #[serde(default)]
    delay_between_ms: Milliseconds,
    /// The longest wait. Default 1500, or 30000 with waitFor; 0 returns at once.
    wait_ms: Option<Milliseconds>,
    /// Wait for this regex instead, as wait_for does.
    wait_for: Option<String>,
}

pub async fn send_keys(invocation: Invocation, call: SendKeys) -> Result<Answer> {
    let keys = call.keys.iter().map(|key| key.parse()).collect::<Result<Vec<_>>>()?;
    let pause = call.delay_between_ms.0.min(60_000);
    // The wait begins with the first key, so it is given the time that the others take.
    let pressing = pause.saturating_mul(keys.len().saturating_sub(1) as u64);
    let wait_ms = call
        .wait_ms
        .map(|Milliseconds(limit)| Milliseconds(if limit == 0 { 0 } else { limit.saturating_add(pressing) }));
    let wait = wait(&invocation, call.wait_for, wait_ms, 1500 + pressing)?;
    let input = Input::Keys { keys, pause: Duration::from_millis(pause) };
    let shown = operate(
        &invocation,
        UseTerminal { input: Some(input), ..UseTerminal::waiting(call.session_id, wait.clone()) },
    )
    .await?;
    // A count, since the keys may spell a password.
    Ok(replies::screen(&shown, &wait, json!({"keysSent": call.keys.len()})))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GetScreen {
    session_id: String,
    /// The longest wait for the program to settle. Default 500; 0 returns at once.
    wait_ms: Option<Milliseconds>,
    /// A regex to look for in all of the history.
    search: Option<String>,
    /// Read or search the history from this line, counted from 0.
    from_line: Option<u64>,
    /// Add a PNG of the screen.
    #[serde(default)]
    image: bool,
}

pub async fn get_screen(invocation: Invocation, call: GetScreen) -> Result<Answer> {
    let wait = wait(&invocation, None, call.wait_ms, 500)?;
    let search = call.search.filter(|pattern| !pattern.is_empty());
    let mut read = UseTerminal {
        from_line: call.from_line,
        search,
        image: call.image,
        ..UseTerminal::waiting(call.session_id, wait.clone())
    };
    read.max_bytes = if read.search.is_some() { replies::HITS_CHARS } else { replies::SCREEN_CHARS } / 2;
    let shown = operate(&invocation, read).await?;
    Ok(replies::screen(
        &shown,
        &wait,
        json!({"cursor": shown.view.cursor, "stats": replies::stats(&shown.terminal)}),
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WaitFor {
    session_id: String,
    /// A regex. Case is ignored.
    pattern: String,
    /// Default 30000.
    timeout_ms: Option<Milliseconds>,
    /// Not needed: a match is seen at once.
    #[serde(rename = "intervalMs")]
    _interval_ms: Option<Milliseconds>,
}

pub async fn wait_for(invocation: Invocation, call: WaitFor) -> Result<Answer> {
    if call.pattern.is_empty() {
        return Err(Error::usage("the pattern is empty", "give a regex, such as `\\$ $`"));
    }
    let wait = wait(&invocation, Some(call.pattern), call.timeout_ms, PATTERN_MS)?;
    screen_after(&invocation, call.session_id, wait).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WaitForExit {
    session_id: String,
    /// Default 30000.
    timeout_ms: Option<Milliseconds>,
}

pub async fn wait_for_exit(invocation: Invocation, call: WaitForExit) -> Result<Answer> {
    let wait = Wait { until: Until::Exit, ..wait(&invocation, None, call.timeout_ms, PATTERN_MS)? };
    screen_after(&invocation, call.session_id, wait).await
}

async fn screen_after(invocation: &Invocation, id: String, wait: Wait) -> Result<Answer> {
    let shown = operate(invocation, UseTerminal::waiting(id, wait.clone())).await?;
    Ok(replies::screen(&shown, &wait, json!({})))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Resize {
    session_id: String,
    cols: u64,
    rows: u64,
}

pub async fn resize(invocation: Invocation, call: Resize) -> Result<Answer> {
    let wait = wait(&invocation, None, None, 300)?;
    let resize = UseTerminal {
        resize: Some((call.cols, call.rows)),
        ..UseTerminal::waiting(call.session_id, wait.clone())
    };
    let shown = operate(&invocation, resize).await?;
    Ok(replies::screen(&shown, &wait, json!({"size": shown.terminal.size.to_string()})))
}

pub async fn list_sessions(invocation: Invocation, _: Nothing) -> Result<Answer> {
    Ok(replies::listing(&invocation.client.call(ListTerminals).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Close {
    session_id: String,
}

pub async fn close(invocation: Invocation, call: Close) -> Result<Answer> {
    Ok(replies::closed(&invocation.client.call(CloseTerminal { id: call.session_id }).await?))
}

/// No wait outlasts the watch window.
fn wait(
    invocation: &Invocation,
    pattern: Option<String>,
    limit_ms: Option<Milliseconds>,
    settling_ms: u64,
) -> Result<Wait> {
    let (until, usual_ms) = match pattern.filter(|pattern| !pattern.is_empty()) {
        Some(pattern) => (Until::Pattern(pattern), PATTERN_MS),
        None => (Until::Settled, settling_ms),
    };
    Ok(Wait {
        until,
        limit: Duration::from_millis(limit_ms.map_or(usual_ms, |limit| limit.0))
            .min(invocation.client.settings()?.watch_window()),
    })
}

async fn operate(invocation: &Invocation, call: UseTerminal) -> Result<Shown> {
    let cancelled = || Error::refused("the call was cancelled", "the terminal goes on");
    invocation.cancelled.run_until_cancelled(invocation.client.call(call)).await.ok_or_else(cancelled)?
}
