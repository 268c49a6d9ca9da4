//! One review, of a checkout or of a task.

use super::handover;
use crate::{
    adapters::{
        git::unreviewed::{self, Unreviewed},
        repository::Repository,
    },
    domain::{
        error::{Error, Result},
        review::Dossier,
        task::{Access, Task},
    },
    msgs::protocol::{Front, Prompt, Prompted, StartReview, Subject},
    ops::Context,
};

pub async fn start_review(context: &Context, call: StartReview) -> Result<Option<Prompted>> {
    let settings = context.settings()?;
    let (mut report, mut check) = (String::new(), String::new());
    let (title, cwd, Unreviewed { description, patch, omissions }) = match &call.subject {
        Subject::Checkout(scope) => {
            let cwd = context.directory(call.cwd.as_deref(), &settings)?;
            let is_hook =
                call.cwd.is_none() && context.caller.front == Front::Shell && context.parent.is_none();
            let changes =
                unreviewed::collect(&context.user().await, &cwd, is_hook.then_some(&cwd), scope).await?;
            let top = Repository::of(&cwd).checkout;
            (scope.to_string(), context.caller.origin().workspace(&top, &settings)?, changes)
        }
        Subject::Task(selector) => {
            let task = context.services.registry.find(selector).await?.task;
            context.caller.origin().check_allowed(&task.home(), &settings)?;
            if task.is_live() {
                return Err(Error::busy(format!("{} is still running", task.task_id)));
            }
            let diff = context.diff(&task, true).await?;
            (report, check) = (
                task.turn.result.clone().unwrap_or_default(),
                task.turn
                    .proof
                    .lines()
                    .into_iter()
                    .chain([task.turn.proof.evidence()])
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            let description = handover::requests(context, &task).join("\n\n");
            let cwd = if task.cwd.exists() { task.cwd.clone() } else { task.home() };
            (
                task.task_id.to_string(),
                cwd,
                Unreviewed {
                    description,
                    patch: String::from_utf8_lossy(&diff.patch).into(),
                    omissions: diff.notes,
                },
            )
        }
    };
    if patch.is_empty() && omissions.is_empty() {
        return Ok(None);
    }
    let request = [call.request.unwrap_or_default(), description].join("\n\n");
    let dossier = Dossier {
        request: request.trim(),
        report: &report,
        patch: &patch,
        omissions: &omissions,
        check: &check,
        ..Dossier::default()
    };
    let prompt = Prompt {
        text: format!("Review of {title}\n\n{}", dossier.prompt()),
        agent: call.agent,
        model: call.model,
        access: Some(Access::Read),
        budget: call.budget,
        presence: call.presence,
        ..Prompt::default()
    };
    let task = Task { is_review: true, ..super::fresh(context, &prompt, cwd, &settings)? };
    super::begin(context, &prompt, task, &settings).await.map(Some)
}
