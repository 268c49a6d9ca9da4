//! Terminals as a model is shown them. The text is the same JSON as the structured part.

use std::time::Duration;

use jiff::Timestamp;
use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Value, json};

use crate::{
    domain::{
        event::Exit,
        terminal::{Awaits, Reason, Terminal, Until, Wait},
        text,
    },
    mcp::{
        replies::{fitting, shortened},
        tool::Answer,
    },
    msgs::terminal::Shown,
};

pub const SCREEN_CHARS: usize = 16_000;
pub const HITS_CHARS: usize = 9000;
const LISTING_CHARS: usize = 27_000;

pub fn state(terminal: &Terminal) -> Value {
    let code = if let Some(Exit::Code(code)) = terminal.exit { Some(code) } else { None };
    let mut fields = json!({"sessionId": terminal.id, "alive": terminal.exit.is_none(), "exitCode": code});
    if let Some(Exit::Signal(signal)) = terminal.exit {
        fields["signal"] = signal.into();
    }
    fields
}

pub fn command(terminal: &Terminal) -> String {
    text::clip(&terminal.command, 200).into()
}

pub fn stats(terminal: &Terminal) -> Value {
    let last_activity = format!("{} ago", age(terminal.last_activity));
    json!({"bytesReceived": terminal.bytes_received, "uptime": age(terminal.started_at), "lastActivity": last_activity})
}

fn age(moment: Timestamp) -> String {
    seconds(Timestamp::now().duration_since(moment).try_into().unwrap_or_default())
}

fn seconds(span: Duration) -> String {
    format!("{:.0}s", span.as_secs_f64())
}

fn merge(fields: &mut Value, more: Value) {
    if let (Some(fields), Value::Object(more)) = (fields.as_object_mut(), more) {
        fields.extend(more);
    }
}

fn pretty(fields: &Value) -> String {
    format!("{fields:#}")
}

fn complete(fields: Value) -> Answer {
    Answer::Complete { text: pretty(&fields), fields }
}

/// `own` holds the fields that are particular to the tool.
pub fn screen(shown: &Shown, wait: &Wait, own: Value) -> Answer {
    let terminal = &shown.terminal;
    let mut fields = state(terminal);
    if shown.is_input_refused {
        fields["error"] = format!("nothing was sent, since the program is gone: {}", terminal.state()).into();
        let mut result =
            CallToolResult::error(vec![ContentBlock::text(format!("error: {}", pretty(&fields)))]);
        result.structured_content = Some(fields);
        return Answer::Other(result.into());
    }
    merge(&mut fields, own);
    merge(&mut fields, self::fields(shown, wait, SCREEN_CHARS));
    match &shown.png_base64 {
        // Some clients drop all other content when there is a structured part.
        Some(png) => Answer::Other(
            CallToolResult::success(vec![
                ContentBlock::text(pretty(&fields)),
                ContentBlock::image(png, "image/png"),
            ])
            .into(),
        ),
        None => complete(fields),
    }
}

/// With at most `room` characters of the screen.
pub fn fields(shown: &Shown, wait: &Wait, room: usize) -> Value {
    let Shown { terminal, view, reason, .. } = shown;
    let mut fields = state(terminal);
    let mut hints = Vec::new();
    match &shown.excerpt {
        Some(page) => {
            let place =
                json!({"fromLine": page.from_line, "nextLine": page.to_line, "totalLines": page.total_lines});
            merge(&mut fields, place);
            fields["screen"] = fitting(&page.text, room).into();
            hints.extend(
                (page.to_line < page.total_lines)
                    .then(|| format!("There is more: call again with fromLine={}.", page.to_line)),
            );
        }
        None => {
            let visible = fitting(&view.screen, room);
            fields["screen"] = visible.into();
            if visible.len() < view.screen.len() {
                let next = view.scrolled + visible.matches('\n').count() as u64;
                hints.push(format!("The screen is cut here: read on with get_screen and fromLine={next}."));
            }
            fields["scrolledLines"] = shown.scrolled_since_input.into();
            if shown.scrolled_since_input > 0 {
                let first = view.scrolled - shown.scrolled_since_input;
                hints.push(format!(
                    "To read the lines that scrolled past, call get_screen with fromLine={first}."
                ));
            }
            if !view.highlighted.is_empty() {
                fields["highlighted"] =
                    view.highlighted.iter().take(12).map(|run| shortened(run, 160)).collect();
            }
        }
    }
    if let Some(hits) = &shown.hits {
        fields["searchResults"] = fitting(&hits.text, HITS_CHARS).into();
        hints.extend(
            hits.next_line.map(|line| format!("There are more matches: search again with fromLine={line}.")),
        );
    }
    fields["settled"] = json!(reason);
    let timing = json!({"timedOut": *reason == Reason::TimedOut, "elapsed": seconds(shown.elapsed)});
    match &wait.until {
        Until::Settled => {}
        Until::Exit => merge(&mut fields, timing),
        Until::Pattern(pattern) => {
            merge(
                &mut fields,
                json!({"matched": shown.matched.is_some(), "pattern": text::clip(pattern, 200)}),
            );
            merge(
                &mut fields,
                shown.matched.as_ref().map_or(json!({}), |found| json!({"match": text::clip(found, 200)})),
            );
            merge(&mut fields, timing);
        }
    }
    hints.insert(0, next_step(shown, wait));
    fields["hint"] = hints.join(" ").into();
    fields
}

fn next_step(Shown { terminal, reason, .. }: &Shown, wait: &Wait) -> String {
    match (reason, terminal.awaits) {
        _ if terminal.exit.is_some() => {
            format!("The program is gone: {}. Call close.", terminal.state())
        }
        (_, Some(Awaits::Password)) => format!(
            "It awaits a password. The user can type it with `supervise term attach {}`.",
            terminal.id
        ),
        (Reason::TimedOut, Some(Awaits::Input)) => {
            "Not yet, and the program awaits input: see the screen.".into()
        }
        (Reason::TimedOut, None) if matches!(wait.until, Until::Settled) => {
            "Still busy. Go on with wait_for or wait_for_exit.".into()
        }
        (Reason::TimedOut, None) => {
            "Not yet. Call wait_for or wait_for_exit to wait on; nothing is missed.".into()
        }
        (Reason::Quiet, _) => {
            "It has gone quiet, but may still be working. Use send_input, send_keys or wait_for.".into()
        }
        (Reason::NotWaited, _) => "Not waited for. Use wait_for or get_screen.".into(),
        _ => "Use send_input or send_keys.".into(),
    }
}

pub fn summary(terminal: &Terminal) -> Value {
    let mut fields = state(terminal);
    let own = json!({"command": command(terminal), "cwd": terminal.cwd, "size": terminal.size.to_string(),
        "awaitingInput": terminal.awaits.is_some(), "awaitingPassword": terminal.awaits == Some(Awaits::Password), "keep": terminal.is_kept});
    merge(&mut fields, own);
    merge(&mut fields, stats(terminal));
    fields
}

pub fn listing(terminals: &[Terminal]) -> Answer {
    let ids = |terminals: &[Terminal]| {
        terminals.iter().map(|terminal| terminal.id.as_str()).collect::<Vec<_>>().join(" ")
    };
    let mut room = LISTING_CHARS.saturating_sub(ids(terminals).len());
    // Each line of a listed session is indented by four more spaces.
    let mut fits =
        |fields: &Value| room.checked_sub(pretty(fields).len() + 64).map(|left| room = left).is_some();
    let sessions: Vec<Value> = terminals.iter().map(summary).take_while(|fields| fits(fields)).collect();
    let hint = match &terminals[sessions.len()..] {
        [] if terminals.is_empty() => "Start one with spawn.".into(),
        [] => "Read one with get_screen.".into(),
        rest => format!("Also open, and readable with get_screen: {}", ids(rest)),
    };
    complete(json!({"count": terminals.len(), "sessions": sessions, "hint": hint}))
}

pub fn closed(Shown { terminal, view, .. }: &Shown) -> Answer {
    let mut fields = state(terminal);
    merge(
        &mut fields,
        json!({"closed": true, "finalScreen": fitting(&view.screen, SCREEN_CHARS), "stats": stats(terminal)}),
    );
    complete(fields)
}
