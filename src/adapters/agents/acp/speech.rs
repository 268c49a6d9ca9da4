//! Joins the pieces in which an agent speaks into lines and messages.

use agent_client_protocol_schema::v1::{ContentBlock, ContentChunk, MessageId};

use crate::{adapters::agents::Output, domain::transcript::Kind};

#[derive(Default)]
pub struct Speech {
    id: Option<MessageId>,
    message: String,
    /// How many of its bytes are in the transcript.
    shown: usize,
    earlier: String,
}

impl Speech {
    pub fn add(&mut self, chunk: ContentChunk, out: &mut Output) {
        let ContentBlock::Text(piece) = chunk.content else { return };
        // Gemini starts a message again after a broken stream.
        let starts_over = chunk.meta.is_some_and(|meta| meta.get("reset") == Some(&true.into()));
        if starts_over || chunk.message_id != self.id {
            self.flush(out);
            self.end_message();
            self.id = chunk.message_id;
        }
        let start = self.message.len();
        self.message.push_str(&piece.text);
        if let Some(newline) = piece.text.rfind('\n').map(|at| start + at) {
            if !self.message[..newline].trim_start().is_empty() {
                out.show(Kind::Text, &self.message[self.shown..newline]);
            }
            self.shown = newline + 1;
        }
    }

    /// Shows a line that has not ended yet.
    pub fn flush(&mut self, out: &mut Output) {
        let rest = &self.message[self.shown..];
        if !rest.trim().is_empty() {
            out.show(Kind::Text, rest);
        }
        self.shown = self.message.len();
    }

    pub fn end_message(&mut self) {
        if !self.message.trim().is_empty() {
            std::mem::swap(&mut self.earlier, &mut self.message);
        }
        self.message.clear();
        self.shown = 0;
    }

    pub fn last_message(&self) -> Option<String> {
        let messages = [&self.message, &self.earlier].map(|message| message.trim_end());
        messages.into_iter().find(|message| !message.is_empty()).map(Into::into)
    }
}
