//! The same request to several agents, each in a worktree of its own.

use std::{future::pending, sync::Arc};

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};

use super::{guards, isolate};
use crate::{
    domain::{
        budget::Caps,
        error::{Error, Result},
        race::{self, MOST_ENTRANTS, Part, Standings},
        select::{Filter, Selector},
        task::{Access, Status, Task},
        text,
    },
    msgs::{
        family::Purse,
        protocol::{Cancel, Prompt, StartRace, WatchRace},
    },
    ops::{Context, watch},
};

pub async fn start_race(
    context: &Context,
    StartRace { agents, prompt, first }: StartRace,
) -> Result<Standings> {
    let (settings, mut prompt) = (context.settings()?, Prompt { isolate: true, name: None, ..prompt });
    guards::check(context, &mut prompt, &settings)?;
    if !(2..=MOST_ENTRANTS).contains(&agents.len()) {
        let message = format!("a race needs from 2 to {MOST_ENTRANTS} agents, and has {}", agents.len());
        return Err(Error::usage(message, "name them, as in claude,codex"));
    }
    if prompt.access.unwrap_or(guards::usual_access(&settings)) == Access::Read {
        return Err(Error::usage(
            "at read access no agent could change a file, and so win",
            "use edit access",
        ));
    }
    let (cwd, race_id) = (
        context.directory(prompt.cwd.as_deref(), &settings)?,
        format!("{}{:08x}", race::PREFIX, fastrand::u32(..)),
    );
    let entrant = |agent| {
        let task = super::fresh(
            context,
            &Prompt { agent: Some(agent), ..Prompt::default() },
            cwd.clone(),
            &settings,
        )?;
        Ok(Task { race: Some(Part { race_id: race_id.clone(), ranks: Vec::new() }), ..task })
    };
    let entrants = agents.into_iter().map(entrant).collect::<Result<Vec<_>>>()?;
    let caps = Caps { run: prompt.budget.take(), run_tokens: prompt.max_tokens.take(), ..Caps::default() };
    let context = Context { pot: Some(Arc::new(Purse::new(caps, Default::default()))), ..context.clone() };
    context
        .to_the_end(async move |context| {
            let steering = context.services.races.steer(&race_id);
            let started = isolate::begin(&context, &prompt, entrants, &settings).await?;
            let (standings, errand) =
                (standings(&context, &race_id, None).await, context.services.root.errand());
            tokio::spawn(async move {
                let entrants = started.into_iter().map(|started| started.task).collect();
                if let Err(error) = steer(&context, &race_id, entrants, &prompt, first).await {
                    tracing::warn!("{race_id} was not ranked: {error}");
                }
                drop((steering, errand));
            });
            standings
        })
        .await
}

async fn steer(
    context: &Context,
    race_id: &str,
    entrants: Vec<Arc<Task>>,
    prompt: &Prompt,
    first: bool,
) -> Result<()> {
    let mut ends: FuturesUnordered<_> =
        entrants.iter().map(|task| watch::end_of(context, task.clone())).collect();
    let (mut passed, mut was_cut_short) = (Vec::new(), false);
    while let Some(ended) = ends.next().await.transpose()? {
        was_cut_short = matches!(ended.turn.status, Status::Canceled | Status::Interrupted);
        passed.extend(race::has_passed(&ended).then_some(ended));
        if first && !passed.is_empty() {
            let cancel = |task: &Arc<Task>| {
                watch::cancel(context, Cancel { task: Selector::Id(task.task_id), turn: Some(1) })
            };
            join_all(entrants.iter().map(cancel)).await;
            return Ok(());
        }
    }
    // Whoever cancels the last entrant wants no more spent.
    let Some(reviewer) =
        passed.get(1).and_then(|task| task.standard.reviewer.clone()).filter(|_| !was_cut_short)
    else {
        return Ok(());
    };
    passed.sort_by_key(|task| task.task_id);
    let mut patches = Vec::new();
    for task in &passed {
        patches.push(String::from_utf8_lossy(&context.diff(task, true).await?.patch).into_owned());
    }
    let (settings, text) = (context.settings()?, race::ranking_prompt(&prompt.text, &patches));
    let call = Prompt {
        text,
        agent: Some(reviewer),
        runner: prompt.runner.clone(),
        access: Some(Access::Read),
        ..Prompt::default()
    };
    let part = Part { race_id: race_id.into(), ranks: passed.iter().map(|task| task.task_id).collect() };
    let judge = Task {
        is_review: true,
        race: Some(part),
        ..super::fresh(context, &call, passed[0].home(), &settings)?
    };
    watch::end_of(context, super::begin(context, &call, judge, &settings).await?.task).await.map(drop)
}

pub async fn watch_race(
    context: &Context,
    WatchRace { race_id, seen, limit }: WatchRace,
) -> Result<Standings> {
    let now = standings(context, &race_id, None).await?;
    if now.is_over || seen != Some(now.revision) {
        return Ok(now);
    }
    let races = &context.services.races;
    tokio::select! {
        later = standings(context, &race_id, seen) => return later,
        () = races.let_go(&race_id), if races.is_steered(&race_id) => {}
        () = async { match limit { Some(limit) => tokio::time::sleep(limit).await, None => pending().await } } => {}
    }
    standings(context, &race_id, None).await
}

async fn standings(context: &Context, race_id: &str, after: Option<u64>) -> Result<Standings> {
    // It is read first, so that a race that is over has all its tasks in the listing.
    let is_steered = context.services.races.is_steered(race_id);
    let filter = Filter { race_id: Some(race_id.into()), ..Filter::default() };
    let listing = context.services.registry.list(&filter, after).await?;
    let standings = Standings::of(race_id, &listing.tasks, is_steered, listing.revision);
    if standings.entrants.is_empty() {
        return Err(Error::refused(
            format!("there is no race `{}`", text::headline(race_id, 40)),
            "a task's record names its race",
        ));
    }
    Ok(standings)
}
