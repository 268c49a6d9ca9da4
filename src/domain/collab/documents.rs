//! The report and the verdict, which people and agents write.

use serde::{Deserialize, Serialize};

use super::{VERDICT_FILE, machine::CommitId};
use crate::domain::{
    error::{Error, Result},
    review::Verdict,
    text,
};

pub const MOST_BYTES: usize = 1 << 20;

pub const REPORT_TEMPLATE: &str = "\
# Report

<!-- For the reviewer, who has only this and the code. -->

## What changed

## How it was checked

## What is left
";

const HEADINGS: [&str; 4] = ["## Accepted", "## Required changes", "## Risks", "## Next step"];

/// Whether a report says more than its template, however the editor saved it.
pub fn is_filled_in(report: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        words.map(str::to_lowercase).collect()
    };
    let mut template = words(REPORT_TEMPLATE).into_iter();
    !words(report).into_iter().all(|word| template.any(|given| given == word))
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    pub accepted: String,
    pub required_changes: String,
    pub risks: String,
    pub next_step: String,
}

/// `CODEX_VERDICT.md`. The default is the template.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct VerdictDocument {
    pub verdict: Option<Verdict>,
    /// The code that was reviewed.
    pub commit: String,
    pub findings: Findings,
}

impl VerdictDocument {
    pub fn render(&self) -> String {
        let verdict = self.verdict.map_or("<!-- PASS or FAIL -->".into(), |verdict| verdict.to_string());
        let commit =
            if self.commit.is_empty() { "<!-- the reviewCommit of the status -->" } else { &self.commit };
        let mut text = format!("# Verdict\n\n- Verdict: {verdict}\n- Commit: {commit}\n");
        let Findings { accepted, required_changes, risks, next_step } = &self.findings;
        for (heading, body) in HEADINGS.into_iter().zip([accepted, required_changes, risks, next_step]) {
            text.extend(["\n", heading, "\n\n"]);
            for line in body.trim().lines() {
                let escape = if heading_number(line.trim_start_matches('\\')).is_some() { "\\" } else { "" };
                text.extend([escape, line, "\n"]);
            }
        }
        text.trim_end().to_owned() + "\n"
    }

    pub fn parse(text: &str) -> Self {
        let (mut document, mut bodies) = (Self::default(), [const { String::new() }; 4]);
        let (mut section, mut verdicts) = (None, Vec::new());
        for line in text.lines() {
            match (heading_number(line), section) {
                (Some(number), _) => section = Some(number),
                (None, Some(number)) => {
                    let is_escaped = heading_number(line.trim_start_matches('\\')).is_some();
                    bodies[number].extend([&line[usize::from(is_escaped)..], "\n"]);
                }
                (None, None) => {
                    let plain = line.replace(['*', '`'], "");
                    let Some((label, value)) = plain.split_once(':') else { continue };
                    // The template's comment may have been left on either side of the value.
                    let (before, rest) = value.split_once("<!--").unwrap_or((value, ""));
                    let value = [before, rest.split_once("-->").map_or("", |(_, after)| after)].concat();
                    match label.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().as_str() {
                        "verdict" => verdicts.extend(Verdict::of_word(value.trim().trim_end_matches('.'))),
                        "commit" => document.commit = value.trim().to_lowercase(),
                        _ => {}
                    }
                }
            }
        }
        let [accepted, required_changes, risks, next_step] = bodies.map(|body| body.trim().to_owned());
        verdicts.dedup();
        let verdict = verdicts.first().copied().filter(|_| verdicts.len() == 1);
        Self { verdict, findings: Findings { accepted, required_changes, risks, next_step }, ..document }
    }

    /// The verdict, if it is complete and is on this commit.
    pub fn on(&self, CommitId(reviewed): &CommitId) -> Result<Verdict> {
        let again = format!("use write_verdict, or fill in `Verdict:` and `Commit: {reviewed}` by hand");
        match self.verdict {
            None => Err(Error::refused(format!("{VERDICT_FILE} does not say one of PASS and FAIL"), again)),
            Some(_) if self.commit.len() < 7 => {
                Err(Error::refused(format!("{VERDICT_FILE} names no commit"), again))
            }
            Some(_) if !reviewed.starts_with(&self.commit) => Err(Error::refused(
                format!(
                    "the verdict is stale: it is on {}, and {reviewed:.12} is under review",
                    text::headline(&self.commit, 15)
                ),
                again,
            )),
            Some(Verdict::Fail) if self.findings.required_changes.trim().is_empty() => Err(Error::usage(
                "a FAIL names no required changes",
                "say what the worker must change; in the file, that goes under `## Required changes`",
            )),
            Some(verdict) => Ok(verdict),
        }
    }
}

fn heading_number(line: &str) -> Option<usize> {
    let title = line.strip_prefix('#')?.trim_matches(|c: char| c.is_whitespace() || "#*:".contains(c));
    HEADINGS.iter().position(|heading| heading["## ".len()..].eq_ignore_ascii_case(title))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_template_that_was_only_saved_again_or_cut_down_is_not_a_report() {
        for blank in
            ["", REPORT_TEMPLATE, &REPORT_TEMPLATE.replace('\n', " \r\n"), "# Report\n## What is left\n-"]
        {
            assert!(!is_filled_in(blank), "{blank}");
        }
        assert!(is_filled_in(&format!("{REPORT_TEMPLATE}Nothing")));
        assert!(is_filled_in("修正しました"));
    }

    #[test]
    fn a_verdict_is_read_as_people_fill_it_in() {
        let template = VerdictDocument::default().render();
        assert_eq!(VerdictDocument::parse(&template), VerdictDocument::default());

        let typed = template
            .replace("- Verdict:", "- **Verdict:** pass")
            .replace("status -->", "status --> `ABCDEF1`");
        let parsed = VerdictDocument::parse(&typed.replace('\n', "\r\n"));

        assert_eq!(parsed.on(&CommitId(format!("abcdef1{:033}", 0))), Ok(Verdict::Pass));
        let loose = VerdictDocument::parse("Verdict: Fail.\nCommit: abcdef1\n### Required Changes:\nMore.");
        assert_eq!(loose.on(&CommitId(format!("abcdef1{:033}", 0))), Ok(Verdict::Fail));
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn findings_cannot_pass_for_a_verdict_or_a_heading(
            bodies in prop::array::uniform4(r"(Verdict: PASS|Commit: 0000000|## Risks|\\|\n|é){0,8}"),
        ) {
            let [accepted, required_changes, risks, next_step] = bodies.map(|body| body.trim().to_owned());
            let findings = Findings { accepted, required_changes, risks, next_step };
            let document = VerdictDocument { verdict: Some(Verdict::Fail), commit: "abcdef1".into(), findings };
            prop_assert_eq!(VerdictDocument::parse(&document.render()), document);
        }
    }
}
