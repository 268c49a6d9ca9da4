//! Finding out why an agent would not run, with probes that change nothing.

mod login;
mod start;

use std::{fmt, path::PathBuf, time::Duration};

use futures_util::future::{join, join_all};
use serde::Serialize;

use login::Login;
use start::Start;

use super::{
    agents::catalog::{self, Agent},
    directories::Origin,
    notification,
    platform::{self, Inheritance},
    process::{
        Launch,
        capture::{self, Captured},
        sweep,
    },
    repair, settings,
    store::{StateDir, grants},
};
use crate::domain::{error::Error, event::Exit, settings::Settings, text};

const PROBE_PATIENCE: Duration = Duration::from_secs(20);
const SHELL: (&str, &[&str]) =
    if cfg!(windows) { ("cmd", &["/d", "/s", "/c", "echo ok"]) } else { ("sh", &["-c", "echo ok"]) };
const PROBES: [(&str, &[&str]); 3] = [SHELL, ("git", &["--version"]), ("ssh", &["-V"])];
/// A worker that lacks a variable with one of these in its name tends to fail far from the cause.
const WORTH_PASSING: [&str; 8] =
    ["API_KEY", "AUTH", "BASE_URL", "CREDENTIALS", "_PROXY", "_proxy", "CERT", "KUBECONFIG"];

#[derive(Serialize)]
pub struct Diagnosis {
    os: &'static str,
    arch: &'static str,
    version: &'static str,
    executable: Option<String>,
    packaged_app: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    package_name: Option<String>,
    spawn_works: bool,
    silent_failure_detected: bool,
    spawn_probes: Vec<Probe>,
    adapters: Vec<AgentReport>,
    env_repaired: Vec<&'static str>,
    /// What the MCP client has, and did not pass on. Only names.
    env_stripped: Vec<String>,
    /// Worth knowing, with nothing to fix.
    notes: Vec<String>,
    findings: Vec<Finding>,
}

#[derive(Serialize)]
struct Probe {
    name: &'static str,
    command: String,
    ok: bool,
    exit_code: Option<i32>,
    output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// It failed without a word.
    silent: bool,
}

#[derive(Serialize)]
struct AgentReport {
    name: String,
    available: bool,
    detail: String,
    #[serde(flatten)]
    start: Option<Start>,
    version: Option<String>,
    login: Login,
}

#[derive(Serialize)]
struct Finding {
    problem: String,
    fix: String,
    /// A message to the default agent would fail.
    blocks: bool,
}

struct Examiner<'a> {
    origin: Origin<'a>,
    inheritance: Inheritance,
}

/// With `is_mcp`, the parent process is the MCP client.
pub async fn diagnose(
    state: &StateDir,
    given: Origin<'_>,
    inheritance: Inheritance,
    is_mcp: bool,
) -> Diagnosis {
    let repaired = repair::repair(&platform::own_program(), given.environment, inheritance).await;
    let examiner = Examiner { origin: Origin { environment: &repaired.environment, ..given }, inheritance };
    let mut findings = Vec::new();
    let mut found =
        |Error { message, hint, .. }, blocks| findings.push(Finding { problem: message, fix: hint, blocks });
    let settings = settings::load(state, given.environment).unwrap_or_else(|error| {
        found(error, true);
        Settings::default()
    });
    let default = catalog::find(&settings, &settings.default_agent)
        .map_err(|error| found(error, true))
        .ok()
        .map(|agent| agent.name);
    state.create().unwrap_or_else(|error| found(error, true));
    grants::load(state).map_or_else(|error| found(error, false), drop);

    let agents = catalog::names(&settings)
        .filter_map(|name| catalog::find(&settings, name).ok())
        .filter(|agent| !agent.is_mock());
    let (probes, agents) = join(
        join_all(PROBES.map(|probe| examiner.probe(probe))),
        join_all(agents.map(|agent| examiner.examine(agent))),
    )
    .await;
    let package_name = platform::package_name(given.environment);
    let confined = package_name.iter().map(|name| {
        format!("This runs inside the package {name}, which may hide files and programs from agents.")
    });
    let absent = PROBES.iter().zip(&probes).filter(|(_, probe)| probe.is_none());
    let absent = absent.map(|((name, _), _)| format!("There is no {name} on the PATH that agents get."));
    let notes = confined.chain(absent).collect();
    let spawn_probes: Vec<Probe> = probes.into_iter().flatten().collect();
    for probe in &spawn_probes {
        let Some(error) = &probe.error else { continue };
        let problem = match &probe.output {
            _ if probe.silent => format!("`{}` fails: {error}, and printed nothing", probe.command),
            output if output == error => format!("`{}` fails: {error}", probe.command),
            output => format!("`{}` fails: {error}, and printed: {output}", probe.command),
        };
        found(
            Error::refused(problem, "run it in your own shell, and compare the two environments"),
            probe.name == SHELL.0,
        );
    }
    let (adapters, problems): (Vec<AgentReport>, Vec<_>) = agents.into_iter().unzip();
    for (agent, problem) in adapters.iter().zip(problems) {
        let is_default = default.as_ref() == Some(&agent.name);
        // Nobody needs every agent, so a missing one is no finding.
        problem
            .filter(|_| is_default || agent.available)
            .into_iter()
            .for_each(|problem| found(problem, is_default));
    }
    let mut env_stripped = if is_mcp { sweep::variable_names(platform::parent()) } else { Vec::new() };
    env_stripped.retain(|name| {
        repaired.environment.get(name).is_none() && WORTH_PASSING.iter().any(|part| name.contains(part))
    });
    if !env_stripped.is_empty() {
        let problem = format!(
            "the MCP client kept {} from this server, so agents do not get them",
            env_stripped.join(", ")
        );
        found(
            Error::refused(
                problem,
                "pass those that are needed in the server's entry (`env`, or `env_vars` in Codex)",
            ),
            false,
        );
    }
    if settings.notify && examiner.origin.program(notification::PROGRAM).is_none() {
        let problem = format!(
            "{} is not installed, so background tasks send no desktop notification",
            notification::PROGRAM
        );
        found(
            Error::refused(problem, "install libnotify's tools, or run `supervise config set notify false`"),
            false,
        );
    }
    Diagnosis {
        os: std::env::consts::OS,
        arch: std::env::consts::ARCH,
        version: env!("CARGO_PKG_VERSION"),
        executable: std::env::current_exe().ok().map(|path| path.display().to_string()),
        packaged_app: package_name.is_some(),
        package_name,
        spawn_works: spawn_probes.iter().any(|probe| probe.ok),
        silent_failure_detected: spawn_probes.iter().any(|probe| probe.silent),
        spawn_probes,
        adapters,
        env_repaired: repaired.names,
        env_stripped,
        notes,
        findings,
    }
}

impl Examiner<'_> {
    /// Outside any repository, so that none of its configuration is read.
    async fn run(&self, program: &std::path::Path, arguments: &[&str]) -> Captured {
        let command =
            [&*program.to_string_lossy()].iter().chain(arguments).map(|word| (*word).into()).collect();
        let environment = self.origin.environment.for_worker();
        let launch = Launch::new(command, PathBuf::from("/"), environment, self.inheritance);
        capture::run(&platform::own_program(), &launch, PROBE_PATIENCE).await
    }

    async fn probe(&self, (name, arguments): (&'static str, &[&str])) -> Option<Probe> {
        let program = self
            .origin
            .program(name)
            .or_else(|| platform::shell("").first().filter(|_| name == SHELL.0).map(Into::into))?;
        let ran = self.run(&program, arguments).await;
        let (ok, output) = (ran.exit == Exit::Code(0), ran.summary());
        let exit_code = if let Exit::Code(code) = ran.exit { Some(code) } else { None };
        let error = match ran.exit {
            Exit::Code(0) => None,
            Exit::Code(code) => Some(format!("it exited with status {code}")),
            Exit::Signal(signal) => Some(format!("it was killed by signal {signal}")),
            Exit::KeeperLost => Some("its keeper was killed".into()),
            Exit::NotStarted(_) | Exit::Stopped => Some(output.clone()),
        };
        Some(Probe {
            name,
            command: format!("{name} {}", arguments.join(" ")),
            ok,
            exit_code,
            error,
            silent: !ok && output.is_empty(),
            output,
        })
    }

    async fn examine(&self, agent: Agent) -> (AgentReport, Option<Error>) {
        let mut report = AgentReport {
            name: agent.name.clone(),
            available: false,
            detail: String::new(),
            start: None,
            version: None,
            login: Login::Unknown,
        };
        let program = match agent.locate(self.origin) {
            Ok(program) => program,
            Err(error) => return (AgentReport { detail: error.to_string(), ..report }, Some(error)),
        };
        (report.available, report.detail) = (true, program.display().to_string());
        report.start = Some(Start::of(&program, self.origin.environment));
        if !agent.has_version() {
            return (report, None);
        }
        let (version, (login, problem)) =
            join(self.run(&program, &["--version"]), login::check(self, &agent.name, &program)).await;
        if version.exit != Exit::Code(0) {
            let problem = format!("{} is installed, but does not run: {}", agent.name, version.summary());
            return (
                report,
                Some(Error::refused(
                    problem,
                    "check that its runtime (node, say) is on PATH, or install it again",
                )),
            );
        }
        (AgentReport { version: Some(text::headline(&version.stdout, 80)), login, ..report }, problem)
    }
}

impl Diagnosis {
    pub fn is_blocked(&self) -> bool {
        self.findings.iter().any(|finding| finding.blocks)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mark = |ok: bool| if ok { '✓' } else { '✗' };
        writeln!(out, "supervise {} on {} {}\n", self.version, self.os, self.arch)?;
        for AgentReport { name, available, detail, start, version, login } in &self.adapters {
            let about =
                version.as_ref().map_or_else(String::new, |version| format!(" · {version} · {login}"));
            writeln!(out, "{} {name:<9} {detail}{about}", mark(*available && *login != Login::LoggedOut))?;
            if let Some(start) = start.as_ref().filter(|start| start.runs_as != start.launcher) {
                let shim = if start.shim_resolved { ", in place of its shim" } else { "" };
                writeln!(out, "{:11} runs as {}{shim}", "", start.runs_as)?;
            }
        }
        for Probe { name, ok, output, .. } in &self.spawn_probes {
            writeln!(out, "{} {name:<9} {output}", mark(*ok))?;
        }
        if !self.env_repaired.is_empty() {
            writeln!(out, "\nMissing or bare, and restored for agents: {}", self.env_repaired.join(", "))?;
        }
        self.notes.iter().try_for_each(|note| writeln!(out, "\n{note}"))?;
        for Finding { problem, fix, blocks } in &self.findings {
            writeln!(out, "\n{} {problem}\n  fix: {fix}", if *blocks { '✗' } else { '!' })?;
        }
        if self.findings.is_empty() { writeln!(out, "\nNothing to fix.") } else { Ok(()) }
    }
}
