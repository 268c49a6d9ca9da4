//! A question for the user, from an agent or from one of its MCP servers.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::domain::error::{Error, Result};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub text: String,
    /// With none, it only asks for a yes or a no.
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub label: String,
    pub kind: FieldKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    /// Nothing but the choices will do.
    pub is_closed: bool,
    pub is_required: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FieldKind {
    #[default]
    String,
    Number,
    Integer,
    Boolean,
    Array,
}

impl Question {
    /// A lone field's label says it all, so the title is for several.
    pub fn of(fields: Vec<Field>, title: Option<&str>) -> Self {
        let text = if let [only] = &fields[..] { &only.label } else { title.unwrap_or("several questions") };
        Self { text: text.into(), fields }
    }

    /// From the form of an MCP elicitation.
    pub fn from_schema(text: String, schema: &Value) -> Self {
        let field = |(name, property): (&String, &Value)| {
            let choice = |choice: &Value| choice.as_str().or(choice["const"].as_str()).map(String::from);
            let lists = [property, &property["items"]]
                .into_iter()
                .flat_map(|holder| ["enum", "oneOf", "anyOf"].map(|key| &holder[key]));
            let choices: Vec<String> =
                lists.filter_map(Value::as_array).flatten().filter_map(choice).collect();
            Field {
                name: name.clone(),
                label: property["title"].as_str().or(property["description"].as_str()).unwrap_or(name).into(),
                kind: FieldKind::deserialize(&property["type"]).unwrap_or_default(),
                is_closed: !choices.is_empty(),
                choices,
                is_required: schema["required"].as_array().is_some_and(|names| names.contains(&json!(name))),
            }
        };
        Self { text, fields: schema["properties"].as_object().into_iter().flatten().map(field).collect() }
    }

    /// Checks one answer for each field, in order. A blank one skips a field that is optional.
    pub fn reply(&self, answers: &[String]) -> Result<Map<String, Value>> {
        if answers.len() > self.fields.len() {
            let message =
                format!("{} answers were given to {} question(s)", answers.len(), self.fields.len());
            return Err(Error::usage(message, "give one answer for each"));
        }
        let answers = answers.iter().map(String::as_str).chain(std::iter::repeat(""));
        let value = |(field, answer): (&Field, &str)| {
            field.value(answer).transpose().map(|value| Ok((field.name.clone(), value?)))
        };
        self.fields.iter().zip(answers).filter_map(value).collect()
    }
}

impl Field {
    pub fn value(&self, answer: &str) -> Result<Option<Value>> {
        let answer = answer.trim();
        let choose = |answer: &str| {
            let choice = self.choices.iter().find(|choice| choice.eq_ignore_ascii_case(answer));
            choice.map(|choice| json!(choice)).or_else(|| (!self.is_closed).then(|| json!(answer)))
        };
        let value = match self.kind {
            _ if answer.is_empty() && !self.is_required => return Ok(None),
            _ if answer.is_empty() => None,
            FieldKind::String => choose(answer),
            FieldKind::Number => answer.parse::<serde_json::Number>().ok().map(Value::from),
            FieldKind::Integer => answer.parse::<i64>().ok().map(Value::from),
            FieldKind::Boolean => match answer.to_lowercase().as_str() {
                "y" | "yes" | "true" => Some(true.into()),
                "n" | "no" | "false" => Some(false.into()),
                _ => None,
            },
            FieldKind::Array => answer.split(',').map(str::trim).map(choose).collect(),
        };
        let problem =
            if answer.is_empty() { "an answer is needed".into() } else { format!("`{answer}` does not fit") };
        value.map(Some).ok_or_else(|| {
            Error::usage(
                format!("{problem} for: {self}"),
                "answer with `--answer TEXT`, or `answers` over MCP",
            )
        })
    }
}

impl fmt::Display for Question {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.fields[..] {
            [only] if only.label == self.text => write!(out, "{only}"),
            fields => {
                out.write_str(&self.text)?;
                fields.iter().zip(1..).try_for_each(|(field, number)| write!(out, "\n  {number}. {field}"))
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let kind = match self.kind {
            FieldKind::String => None,
            FieldKind::Number => Some("a number"),
            FieldKind::Integer => Some("a whole number"),
            FieldKind::Boolean => Some("yes or no"),
            FieldKind::Array => Some("any, with commas between"),
        };
        let choices = self.choices.join(" | ");
        let notes = [
            Some(&*choices).filter(|choices| !choices.is_empty()),
            kind,
            (!self.is_required).then_some("optional"),
        ];
        match notes.into_iter().flatten().collect::<Vec<_>>().join("; ") {
            notes if notes.is_empty() => out.write_str(&self.label),
            notes => write!(out, "{} [{notes}]", self.label),
        }
    }
}
