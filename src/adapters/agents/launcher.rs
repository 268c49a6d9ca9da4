//! Starts one agent for one turn, as often as the turn needs it.

use std::{fs, path::PathBuf, time::Duration};

use super::{Brief, Invocation, Protocol, catalog::Agent};
use crate::{
    adapters::{
        platform::{self, Inheritance},
        process::{Launch, capture},
        store::{StateDir, files},
    },
    domain::{
        environment::Environment,
        error::{Doing, Result},
        event::Exit,
        task::Access,
        text,
    },
};

const VERSION_PATIENCE: Duration = Duration::from_secs(10);

pub struct Launcher {
    pub agent: Agent,
    pub program: PathBuf,
    pub brief: Brief,
    pub environment: Environment,
    /// The variables that the client's own environment lacked.
    pub repaired: Vec<&'static str>,
    pub inheritance: Inheritance,
    pub state: StateDir,
}

impl Launcher {
    pub fn prepare(&mut self) -> Result<(Launch, Box<dyn Protocol>)> {
        // The files may have changed while the turn was queued, or in its last launch.
        self.brief.project =
            self.agent.survey(&self.brief.cwd, &self.brief.add_dirs, &self.environment, &self.state);
        let Invocation { arguments, variables, scratch, protocol, .. } =
            self.agent.invoke(self.brief.clone(), &self.environment)?;
        if let Some(contents) = scratch {
            let directory = &self.brief.scratch;
            files::create_directory(directory).doing("create", directory)?;
            for (name, text) in contents {
                files::replace(&directory.join(name), text.as_bytes()).doing("write in", directory)?;
            }
        }
        let mut launch = self.launch(arguments);
        variables.into_iter().for_each(|(name, value)| launch.environment.set(name, value));
        Ok((launch, protocol))
    }

    /// What the last launch went without for want of trust. At read access, trust would change nothing.
    pub fn left_out(&self) -> Vec<String> {
        if self.brief.access == Access::Read {
            Vec::new()
        } else {
            self.brief.project.warnings(&self.agent.name)
        }
    }

    /// What the agent says its version is. An agent of the user's own is not run unasked.
    pub fn version(&self, keeper: PathBuf) -> impl Future<Output = Option<String>> + use<> {
        let launch = self.agent.has_version().then(|| self.launch(vec!["--version".into()]));
        async move {
            let said = capture::run(&keeper, &launch?, VERSION_PATIENCE).await;
            Some(text::headline(&said.stdout, 80))
                .filter(|version| said.exit == Exit::Code(0) && !version.is_empty())
        }
    }

    /// A command of the user's, in the agent's place and environment.
    pub fn shell(&self, command: &str) -> Launch {
        Launch { command: platform::shell(command), ..self.launch(Vec::new()) }
    }

    pub fn launch(&self, arguments: Vec<String>) -> Launch {
        let command = [self.program.to_string_lossy().into_owned()].into_iter().chain(arguments).collect();
        Launch::new(command, self.brief.cwd.clone(), self.environment.clone(), self.inheritance)
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.brief.scratch);
    }
}
