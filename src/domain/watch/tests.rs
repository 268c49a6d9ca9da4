use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use proptest::{prelude::*, sample};

use super::{
    config::{Config, Within},
    event::{Event, Kind},
    flaws,
    memory::{Dispatch, Memory, Stage},
    outbox::Outbox,
    plan::{Facts, Next, next},
    verbs::{Side, Verb},
};
use crate::domain::{
    collab::{
        Phase, Role, State,
        status::{LeaseStatus, Status, Sync, Transition},
    },
    review::Verdict,
};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const VERBS: [Verb; 9] = {
    use Verb::*;
    [ClaimWork, ClaimReview, PushVerdict, Close, SyncStatus, Fetch, OpenPhase, SubmitReport, WriteVerdict]
};
const STATES: [State; 6] = {
    use State::*;
    [WaitingForClaude, ClaudeWorking, WaitingForCodex, CodexReviewing, CodexPassed, Closed]
};

fn phase(name: &str) -> Phase {
    name.to_owned().try_into().unwrap()
}

fn transition(name: &str, step: u32) -> Transition {
    let state = STATES[step as usize % 4];
    Transition { phase: phase(name), step, state, round: 0, at: NOW, by: "ann".into() }
}

fn steps(events: &[Event]) -> Vec<(Phase, u32)> {
    let transitions = events.iter().filter(|event| event.kind == Kind::Transition);
    transitions
        .filter_map(|event| event.position.clone())
        .map(|position| (position.phase, position.step))
        .collect()
}

prop_compose! {
    /// Valid or not.
    fn any_config()(
        role in proptest::option::weighted(0.9, sample::select(&[Side::Claude, Side::Codex, Side::Both][..])),
        (enabled, acknowledged) in (prop::bool::weighted(0.9), any::<bool>()),
        allowlist in sample::subsequence(&VERBS[..], 0..=9),
    ) -> Config {
        let mut config = Config { role, lab_mode_acknowledgement: acknowledged, ..Config::default() };
        (config.safety.auto_execute.enabled, config.safety.auto_execute.allowlist) = (enabled, allowlist);
        config
    }
}

prop_compose! {
    /// Also what no honest server would say.
    fn any_status()(
        state in sample::select(&STATES[..]),
        lease in proptest::option::of(any::<(bool, bool)>()),
        (stale, is_written, branch_matches) in (any::<bool>(), any::<bool>(), prop::bool::weighted(0.9)),
        sync in sample::select(&[Sync::Current, Sync::Current, Sync::Ahead, Sync::Behind, Sync::Diverged][..]),
        round in 0u32..7,
    ) -> Status {
        let lease = lease.map(|(ours, expired)| LeaseStatus { role: Role::Worker, owner: "bob".into(), expires_at: NOW, ours, expired });
        let written_verdict = is_written.then_some(Verdict::Pass);
        Status { state, phase: Some(phase("p")), step: 2, round, lease, stale, written_verdict, branch_matches, sync, ..Status::default() }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1024, ..crate::seeded() })]

    #[test]
    fn the_matrix_holds_whatever_the_config_lists(config in any_config()) {
        let permitted: &[Verb] = match config.role.filter(|_| config.safety.auto_execute.enabled) {
            Some(Side::Claude) => &VERBS[..1],
            Some(Side::Codex) => &VERBS[1..4],
            Some(Side::Both) if config.lab_mode_acknowledgement => &VERBS[..4],
            _ => &[],
        };
        let listed = &config.safety.auto_execute.allowlist;
        for verb in VERBS.into_iter().filter(|verb| !matches!(verb, Verb::SyncStatus | Verb::Fetch)) {
            prop_assert_eq!(config.permit().allows(verb), permitted.contains(&verb) && listed.contains(&verb));
        }
        if config.safety.auto_execute.enabled && flaws::first(&config).is_none() {
            prop_assert!(listed.iter().all(|verb| permitted.contains(verb)));
        }
    }

    #[test]
    fn no_status_gets_an_action_past_a_rail(
        config in any_config(),
        status in any_status(),
        (kill_switch_is_on, trigger_is_running) in (prop::bool::weighted(0.1), prop::bool::weighted(0.2)),
        age in 0u64..7200,
    ) {
        let facts = Facts { kill_switch_is_on, trigger_is_running, verdict_age: Duration::from_secs(age) };
        let action = next(&config, &status, &Memory::default(), facts);
        if matches!(action, Next::Rest | Next::Hold(_)) {
            return Ok(());
        }
        let (permit, lease) = (config.permit(), status.lease.as_ref());
        prop_assert!(config.safety.auto_execute.enabled && !kill_switch_is_on && status.state != State::Closed);
        if action != Next::Call(Verb::Fetch) {
            prop_assert!(status.branch_matches && matches!(status.sync, Sync::Current | Sync::Ahead));
            prop_assert!(lease.is_none_or(|lease| lease.ours || lease.expired));
        }
        match action {
            Next::Call(verb) if !permit.allows(verb) => prop_assert!(false, "{verb} is not permitted"),
            Next::Call(Verb::PushVerdict) => prop_assert!(!status.stale && age <= 3600 && lease.is_some_and(|lease| lease.ours)),
            Next::Call(Verb::Close) => prop_assert!(!status.stale && status.state == State::CodexPassed),
            Next::Call(Verb::Fetch) => prop_assert!(!trigger_is_running),
            Next::Dispatch(role) if !permit.plays(role) => prop_assert!(false, "{role} is not its role"),
            _ => prop_assert!(!trigger_is_running && status.round < 5),
        }
    }

    #[test]
    fn a_dispatched_command_is_never_dispatched_again(config in any_config(), status in any_status(), restarts: bool) {
        let mut memory = Memory::default();
        if let Next::Dispatch(role) = next(&config, &status, &memory, Facts::default()) {
            memory.begin(&phase("p"), Dispatch { role, step: status.step, stage: Stage::Command });
            if restarts {
                memory = serde_json::from_str(&serde_json::to_string(&memory).unwrap()).unwrap();
                prop_assert_eq!(memory.take_interrupted().len(), 1);
            }
            prop_assert!(matches!(next(&config, &status, &memory, Facts::default()), Next::Rest | Next::Hold(_)));
        }
    }

    #[test]
    fn every_transition_is_announced_once_however_the_polls_fall(history in prop::collection::vec(any::<(bool, bool)>(), 0..40)) {
        let (mut memory, mut status, mut announced) = (Memory::default(), Status::default(), Vec::new());
        memory.observe(&status, true, NOW);
        for (is_first_phase, is_polled) in history {
            let name = if is_first_phase { "a" } else { "b" };
            let step = status.transitions.iter().filter(|earlier| earlier.phase == phase(name)).count() as u32 + 1;
            status.transitions.push(transition(name, step));
            if is_polled {
                announced.extend(memory.observe(&status, false, NOW));
            }
        }
        announced.extend(memory.observe(&status, false, NOW));
        let happened: Vec<_> = status.transitions.iter().map(|change| (change.phase.clone(), change.step)).collect();
        prop_assert_eq!(steps(&announced), happened);
    }

    #[test]
    fn the_rate_is_kept_and_each_phases_latest_state_arrives(
        limit in 1u32..6,
        offers in prop::collection::vec((0usize..3, 0u64..30), 1..40),
    ) {
        let mut config = Config::default();
        config.limits.max_events_per_min = Within(limit);
        let (mut outbox, mut now, mut sent) = (Outbox::new(&config, Vec::new()), Instant::now(), Vec::new());
        let mut latest = [None, None];
        for (step, &(topic, pause)) in (1..).zip(&offers) {
            now += Duration::from_secs(pause);
            let event = match ["a", "b"].get(topic) {
                Some(name) => latest[topic].insert(Event::transition(&transition(name, step), NOW)).clone(),
                None => Event::new(Kind::Warning, &format!("warning {step}"), NOW),
            };
            outbox.offer(event, now);
            sent.extend(outbox.release(now).into_iter().map(|event| (event, now)));
        }
        while let Some(due) = outbox.due() {
            sent.extend(outbox.release(due).into_iter().map(|event| (event, due)));
        }
        let (events, times): (Vec<_>, Vec<_>) = sent.into_iter().unzip();
        prop_assert!(times.windows(limit as usize + 1).all(|run| run[limit as usize] - run[0] >= Duration::from_secs(60)));
        let arrived: BTreeSet<_> = steps(&events).into_iter().collect();
        prop_assert!(steps(&latest.into_iter().flatten().collect::<Vec<_>>()).iter().all(|step| arrived.contains(step)));
        let skipped: u32 = events.iter().filter_map(|event| event.skipped).sum();
        prop_assert_eq!(events.len() + skipped as usize, offers.len());
    }
}

#[test]
fn a_repeat_is_dropped_within_the_window_unless_the_news_changed_between() {
    let (mut outbox, start) = (Outbox::new(&Config::default(), Vec::new()), Instant::now());
    let (down, up) = (Event::new(Kind::Error, "down", NOW), Event::new(Kind::Recovered, "up", NOW));

    for (event, second) in [(&down, 0), (&down, 1), (&up, 2), (&down, 3), (&down, 62), (&down, 63)] {
        outbox.offer(event.clone(), start + Duration::from_secs(second));
    }

    assert_eq!(outbox.flush(), [down.clone(), up, down.clone(), down]);
}

#[test]
fn a_phase_whose_name_is_used_again_is_announced_from_its_start() {
    let status = |last| Status {
        transitions: (1..=last).map(|step| transition("a", step)).collect(),
        ..Status::default()
    };
    let mut memory = Memory::default();

    assert_eq!(steps(&memory.observe(&status(6), true, NOW)), []);
    assert_eq!(steps(&memory.observe(&status(1), false, NOW)), [(phase("a"), 1)]);
}

#[test]
fn failed_polls_back_off_as_far_as_the_limits_say() {
    let delays = [0, 1, 2, 3, 5, 1000].map(|errors| Config::default().poll_delay(errors).as_secs());

    assert_eq!(delays, [15, 15, 30, 60, 240, 240]);
}
