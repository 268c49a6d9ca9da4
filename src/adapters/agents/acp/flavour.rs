//! What sets one agent apart from the next, and what is assumed of an unknown one.

use super::{Acp, Stage, calls::Calls, handshake::Handshake, meter::Meter, requests::Requests};
use crate::{
    adapters::agents::{Brief, Invocation},
    domain::{
        budget::Metering,
        error::{Error, Result},
        permission::rule::Rule,
        task::Access,
    },
};

pub struct Flavour {
    pub login_hint: &'static str,
    pub metering: Metering,
    pub input_includes_cached: bool,
    /// A second prompt joins the turn, and does not cancel it.
    pub steers: bool,
    /// It announces a tool call before it knows the call's input.
    pub announces_early: bool,
    /// It gives a command as its call's title, and nowhere else.
    pub titles_are_commands: bool,
    /// Every edit ends in a request with its diff, whatever else was asked on the way.
    pub asks_before_each_edit: bool,
    /// It asks about a command again after asking about the outside paths in it.
    pub asks_twice: bool,
    /// How a tool's failure starts when the agent has denied it by itself.
    pub refusals: &'static [&'static str],
    /// How the lines start that it writes to stderr when all is well.
    pub noise: &'static [&'static str],
}

/// What the protocol itself promises.
pub const PLAIN: Flavour = Flavour {
    login_hint: "log in with the agent's own command, or check its API key",
    metering: Metering { dollars: false, tokens: false, mid_turn: false },
    input_includes_cached: false,
    steers: false,
    announces_early: false,
    titles_are_commands: false,
    asks_before_each_edit: false,
    asks_twice: false,
    refusals: &[],
    noise: &[],
};

/// An agent from the settings.
pub fn configured(arguments: &[String], mut brief: Brief) -> Result<Invocation> {
    refuse_what_needs_asking(&brief)?;
    if let Some(argument) = arguments.iter().find(|argument| argument.contains("{{")) {
        return Err(Error::usage(
            format!("the command of {} has a placeholder in `{argument}`", brief.agent),
            "remove it: an ACP agent is told everything through the protocol",
        ));
    }
    let arguments = arguments.iter().cloned().chain(brief.extra_args.drain(..)).collect();
    Ok(PLAIN.invocation(arguments, Handshake::new(&PLAIN, brief)))
}

/// For an agent that decides by itself what it asks about, so that no limit can rest on that.
pub fn refuse_what_needs_asking(brief: &Brief) -> Result<()> {
    brief.refuse_claude_rules()?;
    refuse_mcp_grants(brief)?;
    brief.refuse([
        (brief.access == Access::Read, "read access"),
        (brief.access == Access::Edit && brief.asks_before_edits(), "asking before each edit"),
        (!brief.disallowed_tools.is_empty(), "a list of denied tools"),
    ])
}

/// For an agent whose requests do not say which server a tool is from.
pub fn refuse_mcp_grants(brief: &Brief) -> Result<()> {
    let mut rules = brief.allowed_tools.iter();
    rules.try_for_each(|rule| brief.refuse([(rule.starts_with("mcp__"), &format!("the rule {rule}"))]))
}

/// The agent's own names for the tools that are denied whole. A rule about a command is left to the
/// policy, so the agent must then be made to ask about every command.
pub fn denied_tools(brief: &Brief, names: fn(&str) -> &'static [&'static str]) -> Result<Vec<&'static str>> {
    let mut denied = Vec::new();
    for text in &brief.disallowed_tools {
        let own = match Rule::parse(text) {
            Rule::Command(_) => continue,
            Rule::Tool(tool) => names(&tool),
            Rule::Other(_) => &[],
        };
        brief.refuse([(own.is_empty(), &format!("the rule {text}"))])?;
        denied.extend(own);
    }
    Ok(denied)
}

/// With nothing to hold an agent to, its own settings are left as they are.
pub fn is_unrestricted(brief: &Brief) -> bool {
    brief.access == Access::Full && brief.disallowed_tools.is_empty()
}

impl Flavour {
    pub fn invocation(&'static self, arguments: Vec<String>, handshake: Handshake) -> Invocation {
        let protocol = Acp {
            flavour: self,
            rpc: Default::default(),
            speech: Default::default(),
            calls: Calls::new(self),
            requests: Requests::new(self),
            meter: Meter::new(self, handshake.brief()),
            retries: Default::default(),
            is_in_error_dump: false,
            stage: Stage::Opening(Box::new(handshake)),
        };
        Invocation {
            arguments,
            variables: Vec::new(),
            scratch: None,
            metering: self.metering,
            protocol: Box::new(protocol),
        }
    }
}
