//! Ready-made requests for common interactive programs.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::json;

use crate::domain::error::{Error, Result};

struct Template {
    name: &'static str,
    about: &'static str,
    /// Each with what it is, and its default. One with none is required.
    arguments: &'static [(&'static str, &'static str, Option<&'static str>)],
    /// From the arguments in order: the command line, what to do then, and the steps to type.
    write: fn(&[&str]) -> (String, String, String),
}

const TEMPLATES: [Template; 4] = [
    Template {
        name: "eas_build",
        about: "Run an EAS build, and answer its questions",
        arguments: &[
            ("platform", "ios, android or all", Some("ios")),
            ("profile", "The build profile", Some("production")),
            ("cwd", "The project's directory", Some("")),
        ],
        write: |given| {
            let place = if given[2].is_empty() {
                String::new()
            } else {
                format!("Pass {} as cwd. ", json!(given[2]))
            };
            let then =
                "Ask me before you choose or create credentials. Then wait_for the build's URL or an error.";
            (
                format!("eas build --platform={} --profile={}", quoted(given[0]), quoted(given[1])),
                place + then,
                String::new(),
            )
        },
    },
    Template {
        name: "ssh_session",
        about: "Log in over SSH, and run commands",
        arguments: &[("host", "user@host", None), ("commands", "Commands, with ; between them", Some(""))],
        write: |given| {
            (
                format!("ssh -- {}", quoted(given[0])),
                "Ask me before you accept a host key.".into(),
                given[1].into(),
            )
        },
    },
    Template {
        name: "repl_session",
        about: "Start a REPL, and set it up",
        arguments: &[
            ("command", "Such as python3, node or psql", None),
            ("setup", "Lines to run first, with ; between them", Some("")),
        ],
        write: |given| (given[0].into(), "Keep it open for my next requests.".into(), given[1].into()),
    },
    Template {
        name: "docker_interactive",
        about: "Open a shell in a new container",
        arguments: &[("image", "The image", None), ("shellCmd", "The shell to run", Some("/bin/sh"))],
        write: |given| {
            let shell = shlex::split(given[1])
                .unwrap_or_default()
                .iter()
                .map(|word| quoted(word))
                .collect::<Vec<_>>()
                .join(" ");
            let then = "The image may have to be pulled, so wait_for the shell's prompt. Type `exit` before you close it.";
            (format!("docker run --rm -it -- {} {shell}", quoted(given[0])), then.into(), String::new())
        },
    },
];

pub fn list() -> Vec<Prompt> {
    let argument = |(name, about, default): &(&str, &str, Option<&str>)| {
        PromptArgument::new(*name).with_description(*about).with_required(default.is_none())
    };
    TEMPLATES
        .iter()
        .map(|template| {
            Prompt::new(
                template.name,
                Some(template.about),
                Some(template.arguments.iter().map(argument).collect()),
            )
        })
        .collect()
}

pub fn get(name: &str, given: &JsonObject) -> Result<GetPromptResult> {
    let template = TEMPLATES.iter().find(|template| template.name == name);
    let template = template.ok_or_else(|| {
        Error::usage(format!("there is no prompt named {name}"), "list them with prompts/list")
    })?;
    let value = |&(argument, about, default): &(&str, &str, Option<&'static str>)| {
        let value = given.get(argument).and_then(|value| value.as_str()).filter(|value| !value.is_empty());
        value
            .or(default)
            .ok_or_else(|| Error::usage(format!("{name} needs the argument `{argument}`"), about))
    };
    let (command, then, steps) =
        (template.write)(&template.arguments.iter().map(value).collect::<Result<Vec<_>>>()?);
    let mut text = format!(
        "Call spawn with the command {}, and read the screen. {then} If it wants a password, ask me to type it with `supervise term attach`.",
        json!(command)
    );
    for step in steps.split(';').map(str::trim).filter(|step| !step.is_empty()) {
        text += &format!("\nThen call send_input with {}, and check the result.", json!(step));
    }
    Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}
