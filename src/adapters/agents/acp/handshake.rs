//! From the first message to a session that is set up as the brief asks.

use std::mem;

use agent_client_protocol_schema::{
    ProtocolVersion,
    v1::{
        Implementation, InitializeRequest, InitializeResponse, LoadSessionRequest, NewSessionRequest,
        NewSessionResponse, ResumeSessionRequest, SessionConfigKind, SessionConfigOption,
        SessionConfigOptionCategory as Category, SessionConfigSelect, SessionConfigSelectOption,
        SessionConfigSelectOptions, SessionConfigValueId, SessionId, SetSessionConfigOptionRequest,
        SystemPrompt,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Flavour, failure,
    rpc::{Reply, Rpc},
};
use crate::{
    adapters::agents::{Brief, Output, session_lost},
    domain::{
        error::Error,
        event::{Event, Outcome},
        text,
    },
};

pub struct Handshake {
    flavour: &'static Flavour,
    /// Less what the launch has seen to, and what is done.
    brief: Brief,
    /// The mode that holds the task's rules.
    pub mode: Option<String>,
    step: Step,
    options: Vec<SessionConfigOption>,
    /// It chooses models in the older way, with a method for that alone.
    has_model_method: bool,
    model: Option<String>,
}

enum Step {
    Initialize,
    Create,
    Restore(SessionId),
    Choose { session: SessionId, category: Category, value: String },
}

pub enum Progress {
    Waiting,
    Ready { session: SessionId, message: String },
}

impl Handshake {
    pub fn new(flavour: &'static Flavour, brief: Brief) -> Self {
        Self {
            flavour,
            brief,
            mode: None,
            step: Step::Initialize,
            options: Vec::new(),
            has_model_method: false,
            model: None,
        }
    }

    pub fn brief(&self) -> &Brief {
        &self.brief
    }

    pub fn add_message(&mut self, message: &str) {
        self.brief.prompt.extend(["\n\n", message]);
    }

    pub fn begin(&mut self, rpc: &mut Rpc, out: &mut Output) {
        let client = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        rpc.request("initialize", InitializeRequest::new(ProtocolVersion::V1).client_info(client), out);
    }

    pub fn advance(&mut self, reply: Reply, rpc: &mut Rpc, out: &mut Output) -> Result<Progress, Outcome> {
        let result = reply.map_err(|error| match &self.step {
            Step::Restore(_) if failure::is_lost_session(&error) => lost(&failure::words(&error), out),
            Step::Choose { category, value, .. } if !failure::is_login(&error) => {
                self.cannot_choose(category, value, &failure::words(&error))
            }
            step => failure::of_handshake(&error, matches!(step, Step::Initialize), self.flavour),
        })?;
        let session = match &self.step {
            Step::Initialize => {
                return self.open_session(read(&result)?, rpc, out).map(|()| Progress::Waiting);
            }
            Step::Create => {
                let session = read::<NewSessionResponse>(&result)?.session_id;
                out.emit(Event::Session(session.to_string()));
                session
            }
            Step::Restore(session) | Step::Choose { session, .. } => session.clone(),
        };
        self.note_settings(&result)?;
        while let Some((category, wanted)) = self.next_choice() {
            if let Some(value) = self.choose(&session, &category, wanted, rpc, out)? {
                self.step = Step::Choose { session, category, value };
                return Ok(Progress::Waiting);
            }
        }
        let model = self.select(&Category::Model).map(|(_, select)| select.current_value.to_string());
        out.events.extend(model.or(self.model.take()).map(Event::Model));
        Ok(Progress::Ready { session, message: self.brief.prompt_with_instructions() })
    }

    fn open_session(
        &mut self,
        agent: InitializeResponse,
        rpc: &mut Rpc,
        out: &mut Output,
    ) -> Result<(), Outcome> {
        if agent.protocol_version != ProtocolVersion::V1 {
            return Err(Outcome::drifted(&format!(
                "it speaks version {} of ACP, not 1",
                agent.protocol_version
            )));
        }
        let (brief, can) = (&mut self.brief, agent.agent_capabilities.session_capabilities);
        let (cwd, directories) = (brief.cwd.clone(), mem::take(&mut brief.add_dirs));
        let lacks_directories = !directories.is_empty() && can.additional_directories.is_none();
        brief.refuse([(lacks_directories, "extra directories")]).map_err(Outcome::failed)?;
        let instructions = (brief.system_prompt.take_if(|_| can.system_prompt.is_some()))
            .map(|text| SystemPrompt::new(vec![text.into()]));
        let Some(session) = brief.session.clone().map(SessionId::new) else {
            let request = NewSessionRequest::new(cwd).additional_directories(directories);
            rpc.request("session/new", request.system_prompt(instructions), out);
            self.step = Step::Create;
            return Ok(());
        };
        if can.resume.is_some() {
            let request = ResumeSessionRequest::new(session.clone(), cwd).additional_directories(directories);
            rpc.request("session/resume", request.system_prompt(instructions), out);
        } else if agent.agent_capabilities.load_session {
            let request = LoadSessionRequest::new(session.clone(), cwd).additional_directories(directories);
            rpc.request("session/load", request.system_prompt(instructions), out);
        } else {
            return Err(lost("it cannot resume one", out));
        }
        self.step = Step::Restore(session);
        Ok(())
    }

    fn note_settings(&mut self, result: &Value) -> Result<(), Outcome> {
        if let Some(options) = result["configOptions"].as_array() {
            self.options =
                options.iter().filter_map(|option| Deserialize::deserialize(option).ok()).collect();
            if let Step::Choose { category, value, .. } = &self.step
                && let Some((_, select)) = self.select(category)
                && *select.current_value.0 != **value
            {
                return Err(self.cannot_choose(
                    category,
                    value,
                    &format!("it kept {}", select.current_value),
                ));
            }
        }
        if let Some(model) = result["models"]["currentModelId"].as_str() {
            (self.has_model_method, self.model) = (true, Some(model.into()));
        }
        Ok(())
    }

    /// The model goes before the effort, because each model has its own levels.
    fn next_choice(&mut self) -> Option<(Category, String)> {
        let choices = [
            (Category::Mode, &mut self.mode),
            (Category::Model, &mut self.brief.model),
            (Category::ThoughtLevel, &mut self.brief.effort),
        ];
        choices.into_iter().find_map(|(category, wanted)| Some((category, wanted.take()?)))
    }

    /// Returns the value that was asked for, unless the session already has it.
    fn choose(
        &mut self,
        session: &SessionId,
        category: &Category,
        wanted: String,
        rpc: &mut Rpc,
        out: &mut Output,
    ) -> Result<Option<String>, Outcome> {
        let Some((option, select)) = self.select(category) else {
            if *category != Category::Model || !self.has_model_method {
                return Err(self.cannot_choose(category, &wanted, "it offers no such choice"));
            }
            rpc.request("session/set_model", json!({"sessionId": session, "modelId": wanted}), out);
            self.model = Some(wanted.clone());
            return Ok(Some(wanted));
        };
        if *select.current_value.0 == *wanted {
            return Ok(None);
        }
        let value = find(select, &wanted).map_err(|offer| self.cannot_choose(category, &wanted, &offer))?;
        let request = SetSessionConfigOptionRequest::new(session.clone(), option.id.clone(), value.clone());
        rpc.request("session/set_config_option", request, out);
        Ok(Some(value.to_string()))
    }

    fn select(&self, category: &Category) -> Option<(&SessionConfigOption, &SessionConfigSelect)> {
        self.options.iter().find_map(|option| match &option.kind {
            SessionConfigKind::Select(select) if option.category.as_ref() == Some(category) => {
                Some((option, select))
            }
            _ => None,
        })
    }

    fn cannot_choose(&self, category: &Category, value: &str, reason: &str) -> Outcome {
        let setting = match category {
            Category::Model => "model",
            Category::ThoughtLevel => "effort",
            _ => return Outcome::drifted(&format!("it did not take the task's rules ({reason})")),
        };
        Outcome::failed(Error::refused(
            format!("{} cannot be given the {setting} `{value}`: {reason}", self.brief.agent),
            "choose another, or do without",
        ))
    }
}

/// The value that `wanted` names, or what there is instead.
fn find<'a>(select: &'a SessionConfigSelect, wanted: &str) -> Result<&'a SessionConfigValueId, String> {
    let offered: Vec<&SessionConfigSelectOption> = match &select.options {
        SessionConfigSelectOptions::Ungrouped(options) => options.iter().collect(),
        SessionConfigSelectOptions::Grouped(groups) => {
            groups.iter().flat_map(|group| &group.options).collect()
        }
        _ => Vec::new(),
    };
    // Cursor puts a model's parameters after its id, in brackets.
    let is_named = |option: &&&SessionConfigSelectOption| {
        option.name.eq_ignore_ascii_case(wanted) || option.value.0.split('[').next() == Some(wanted)
    };
    let found = offered.iter().find(|option| *option.value.0 == *wanted).or(offered.iter().find(is_named));
    found.map(|option| &option.value).ok_or_else(|| {
        let mut values: Vec<&str> = offered.iter().map(|option| &*option.value.0).collect();
        values.sort_by_key(|value| !value.contains(wanted));
        format!("it offers {}", text::clip(&values.join(", "), 400))
    })
}

fn read<'a, T: Deserialize<'a>>(result: &'a Value) -> Result<T, Outcome> {
    T::deserialize(result).map_err(|error| Outcome::drifted(&format!("{error} in {result}")))
}

fn lost(agents_words: &str, out: &mut Output) -> Outcome {
    out.emit(Event::SessionLost);
    Outcome::failed(session_lost(agents_words))
}
