//! What comes before the agent's first run: leave to run the check, and making a new worktree ready.

use jiff::Timestamp;

use super::{Stage, State};
use crate::{
    adapters::permissions,
    domain::{
        error::Error,
        event::Exit,
        permission::{Action, Ask, Decision, Policy, SHELL_TOOL, rule::Rule},
        text,
        turn::Halt,
    },
};

const LAST_WORDS_BYTES: usize = 500;

impl State {
    /// The turn has its slot. A check that would be denied is better known before any money is spent.
    pub(super) fn begin(&mut self) {
        self.advance(|turn| turn.launched(Timestamp::now()));
        let task = &self.turn.task;
        let Some(command) =
            task.standard.verify.clone().filter(|_| task.standard.verify_unapproved && !task.plan_only)
        else {
            return self.set_up();
        };
        let action = Action::Command { command, cwd: Some(task.cwd.clone()) };
        let ask = Ask { key: String::new(), call: None, tool: SHELL_TOOL.into(), action };
        // These hold too, though the agent may be the one to apply them to its own commands.
        let rules = self.launcher.brief.allowed_tools.iter().map(|rule| Rule::parse(rule));
        let policy =
            Policy { allowed: rules.chain(self.policy.allowed.clone()).collect(), ..self.policy.clone() };
        let (ruling, problem) = permissions::judge(&self.services.state, &policy, task, &ask);
        problem.iter().for_each(|problem| self.turn.warn(&problem.to_string()));
        self.stage = Stage::Asking;
        self.advance(|turn| turn.ruled(ask, ruling, fastrand::u32(..), Timestamp::now()));
    }

    pub(super) fn check_was_ruled_on(&mut self, decision: &Decision) {
        self.stage = Stage::Idle;
        if *decision == Decision::Allow {
            self.turn.task.standard.verify_unapproved = false;
            return self.set_up();
        }
        let error = Error::refused(
            "the agent did not run, since its verify command was denied",
            "have the user allow the command, or leave it out",
        );
        self.advance(|turn| turn.halt(Halt::Failed(error)));
    }

    fn set_up(&mut self) {
        let isolation = self.turn.task.isolation.as_ref().filter(|isolation| isolation.needs_setup);
        let Some((isolation, command)) = isolation.zip(self.settings.worktree_setup.as_ref()) else {
            return self.take_first_snapshot();
        };
        let mut launch = self.launcher.shell(command);
        launch.cwd.clone_from(&isolation.worktree);
        launch.environment.set("PWD", &isolation.worktree);
        launch.environment.set("SUPERVISE_REPO", &isolation.repo);
        self.run_command(format!("worktree_setup: {command}"), launch, Self::was_set_up);
    }

    fn was_set_up(&mut self, exit: Exit, output: String) {
        let last_words = text::clip_start(output.trim(), LAST_WORDS_BYTES);
        let said = if last_words.is_empty() { String::new() } else { format!(": {last_words}") };
        let how = match exit {
            Exit::Code(0) => {
                self.turn.task.isolation.iter_mut().for_each(|isolation| isolation.needs_setup = false);
                self.publish();
                return self.take_first_snapshot();
            }
            Exit::Code(code) => format!("exited with status {code}{said}"),
            Exit::NotStarted(reason) => format!("could not be started: {reason}"),
            Exit::Signal(_) | Exit::Stopped | Exit::KeeperLost => format!("was killed{said}"),
        };
        let error = Error::refused(
            format!("the agent did not run, since worktree_setup {how}"),
            "put that right, then start a new task or send this one the request again",
        );
        self.advance(|turn| turn.halt(Halt::Failed(error)));
    }
}
