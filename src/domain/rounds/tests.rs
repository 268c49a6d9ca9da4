use proptest::prelude::*;

use super::{excerpt::Excerpt, *};

#[test]
fn an_excerpt_keeps_the_failure_from_the_middle_of_a_long_run() {
    let mut excerpt = Excerpt::default();
    for number in 0..10_000 {
        excerpt.add(&match number {
            5000 => "assertion failed: two is three".into(),
            100..200 => "Compiling thiserror, for tests/test_failures.py".into(),
            5001 => "  at sum.rs:7".into(),
            _ => format!("test handles_error_{number} ... ok"),
        });
    }

    let text = excerpt.text();

    assert!(
        text.contains(
            "[4990 lines left out]\nassertion failed: two is three\n  at sum.rs:7\n[4948 lines left out]"
        ),
        "{text}"
    );
    assert!(text.ends_with("9999 ... ok\n") && text.lines().count() < 70);
}

proptest! {
    #![proptest_config(crate::seeded())]
    /// Each event is whether the step works, whether it passes, and whether someone edits a file meanwhile.
    #[test]
    fn a_pass_is_on_the_final_files_and_the_cap_holds(
        (verifies, reviews, cap) in (any::<bool>(), any::<bool>(), 1..5u32),
        events in prop::collection::vec((prop::bool::weighted(0.95), prop::bool::weighted(0.7), prop::bool::weighted(0.2)), 60),
    ) {
        let (verify, reviewer) = (verifies.then(|| "make".into()), reviews.then(|| "codex".into()));
        let mut proof = Proof::default();
        let mut rounds = Rounds::new(Standard { verify, reviewer, max_rounds: Some(cap), ..Standard::default() }, &mut proof);
        let (mut files, mut checked, mut approved, mut turns) = (0, None, None, 1);
        let (mut next, mut events) = (rounds.begin(&mut proof), events.into_iter());
        while !matches!(next, Next::Pass | Next::Stop(_)) {
            let ((works, passed, drifts), round, judged) = (events.next().unwrap(), turns, files);
            files += u32::from(drifts);
            let drift = Drift { altered: Vec::from_iter(drifts.then(|| files.to_string())), added: vec![] };
            let is_step = matches!(next, Next::Check | Next::Review);
            next = match next {
                Next::Check => {
                    checked = (works && passed).then_some(judged);
                    let check = Check { round, passed, exit_code: None, timed_out: false, output: String::new(), rewrites: vec![] };
                    rounds.checked(&mut proof, works.then_some(check).ok_or("no shell".into()), drift)
                }
                Next::Review => {
                    approved = (works && passed).then_some(judged);
                    let verdict = if passed { Verdict::Pass } else { Verdict::Fail };
                    let review = Review { round, task_id: TaskId::default(), verdict, findings: "x".into(), snapshot: String::new() };
                    rounds.reviewed(&mut proof, works.then_some(review).ok_or(Error::refused("", "")), drift)
                }
                _ => {
                    (files, turns) = (files + 1, turns + 1);
                    rounds.begin(&mut proof)
                }
            };
            prop_assert!(works || !is_step || matches!(next, Next::Stop(_)));
        }
        prop_assert!(turns <= cap && proof.round == Some(turns) && proof.stage.is_none());
        if next == Next::Pass {
            prop_assert!((!verifies || checked == Some(files)) && (!reviews || approved == Some(files)));
            prop_assert_eq!(proof.evidence(), "");
        }
    }
}
