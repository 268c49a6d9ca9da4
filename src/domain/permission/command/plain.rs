//! Reads a command line whose every effect can be seen: plain commands joined by `&&`, `||`, `;`
//! and pipes. Substitutions, variables, redirects to files and all else make it not plain.

use brush_parser::{
    ParserOptions, SourceInfo, Token,
    ast::{self, CommandPrefixOrSuffixItem as Item, IoFileRedirectTarget as Target},
    word::{self, WordPiece, WordPieceWithSource},
};

/// The parser backtracks and recurses, so it gets nothing long or deeply nested.
const LONGEST: usize = 8 << 10;
const MOST_BRACKETS: usize = 6;
/// Each `${` inside another is read some twenty times over.
const MOST_EXPANSIONS: usize = 2;
/// These nest as brackets do.
const NESTING_WORDS: &[&str] = &["if", "case", "for", "while", "until", "function", "[[", "!"];
const HARMLESS_VARIABLES: &[&str] = &[
    "CI",
    "NO_COLOR",
    "FORCE_COLOR",
    "TERM",
    "LANG",
    "LC_ALL",
    "TZ",
    "NODE_ENV",
    "RUST_BACKTRACE",
    "RUST_LOG",
];

/// One command, with its quotes removed.
#[derive(Debug)]
pub struct Step {
    pub words: Vec<String>,
    is_piped_to: bool,
}

pub fn steps(command: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    for step in parse(command)? {
        match &step.words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            // Codex wraps every command like this.
            [shell, "-c" | "-lc", script] if is_system_shell(shell) => steps.extend(self::steps(script)?),
            ["timeout", limit, program, ..] if limit.trim_end_matches(['s', 'm']).parse::<u32>().is_ok() => {
                (!expands(program)).then_some(())?;
                steps.push(Step { words: step.words[2..].to_vec(), ..step });
            }
            _ => steps.push(step),
        }
    }
    Some(steps)
}

/// The words of text that is one command and nothing more.
pub fn words(text: &str) -> Option<Vec<String>> {
    let [step] = <[Step; 1]>::try_from(parse(text)?).ok()?;
    (shlex::split(text)? == step.words).then_some(step.words)
}

impl Step {
    /// Where this changes to, if it is a `cd` whose target can be told.
    pub fn directory(&self) -> Option<&str> {
        match &self.words[..] {
            [cd, target]
                if cd == "cd"
                    && !target.starts_with('-')
                    && !expands(target)
                    && !target.split('/').any(|part| part == "..") =>
            {
                Some(target)
            }
            _ => None,
        }
    }

    /// It only prints, or trims what is piped to it, and opens no file.
    pub fn is_harmless(&self) -> bool {
        let Some((program, arguments)) = self.words.split_first() else { return false };
        let others = |letters: &str| {
            let is_option = |word: &str| {
                word.strip_prefix('-')
                    .is_some_and(|flags| flags.chars().all(|c| c.is_ascii_digit() || letters.contains(c)))
            };
            let is_count = |(before, word): (&String, &String)| {
                matches!(before.as_str(), "-n" | "-c" | "-A" | "-B" | "-C" | "-m")
                    && word.parse::<i64>().is_ok()
            };
            let takes_counts = matches!(program.as_str(), "head" | "tail" | "grep");
            self.words
                .iter()
                .zip(arguments)
                .filter(|&pair| !(is_option(pair.1) || (takes_counts && is_count(pair))))
                .map(|(_, word)| word)
                .collect::<Vec<_>>()
        };
        match program.as_str() {
            "true" | "pwd" | "echo" => true,
            "set" => arguments == ["-o", "pipefail"],
            _ if !self.is_piped_to => false,
            "head" | "tail" => others("nc").is_empty(),
            "cat" | "wc" | "sort" | "uniq" => others("nclwru").is_empty(),
            "sed" => {
                let is_range = |script: &str| {
                    script
                        .strip_suffix('p')
                        .is_some_and(|lines| lines.split(',').all(|line| line.parse::<u32>().is_ok()))
                };
                matches!(arguments, [quiet, script] if quiet == "-n" && is_range(script))
            }
            "grep" => {
                matches!(others("EFivnocwABCm")[..], [pattern] if !pattern.starts_with('-') && !pattern.starts_with(['*', '?', '[', '{']) && !pattern.contains('/'))
            }
            _ => false,
        }
    }
}

fn expands(word: &str) -> bool {
    word.contains(['*', '?', '[', '{', '$'])
}

fn is_system_shell(program: &str) -> bool {
    let name = ["/bin/", "/usr/bin/"].iter().find_map(|directory| program.strip_prefix(directory));
    matches!(name.unwrap_or(program), "sh" | "bash" | "zsh")
}

fn parse(command: &str) -> Option<Vec<Step>> {
    let options = ParserOptions { enable_extended_globbing: false, ..ParserOptions::default() };
    let program =
        brush_parser::parse_tokens(&tame_tokens(command, &options)?, &options, &SourceInfo::default())
            .ok()?;
    let mut steps = Vec::new();
    program.complete_commands.iter().try_for_each(|list| read_list(list, &options, &mut steps))?;
    Some(steps)
}

/// Refuses what would make the parser panic, loop or run out of stack.
fn tame_tokens(command: &str, options: &ParserOptions) -> Option<Vec<Token>> {
    let is_odd = |c: char| c.is_control() && c != '\n' && c != '\t';
    let (joined, brackets) = (command.replace("\\\n", ""), command.matches(['(', '{', '`']).count());
    if command.len() > LONGEST
        || brackets > MOST_BRACKETS
        || command.contains(is_odd)
        || joined.matches("${").count() > MOST_EXPANSIONS
        // The tokenizer never returns from some unfinished here-documents.
        || joined.contains("<<")
    {
        return None;
    }
    let tokens = brush_parser::uncached_tokenize_str(command, &options.tokenizer_options()).ok()?;
    let nesting = brackets + tokens.iter().filter(|token| NESTING_WORDS.contains(&token.to_str())).count();
    let has_huge_descriptor = tokens.windows(2).any(|pair| {
        let (number, redirect) = (pair[0].to_str(), pair[1].to_str());
        redirect.starts_with(['<', '>'])
            && pair[0].location().end.index == pair[1].location().start.index
            && number.bytes().all(|byte| byte.is_ascii_digit())
            && number.parse::<ast::IoFd>().is_err()
    });
    (nesting <= MOST_BRACKETS && !has_huge_descriptor).then_some(tokens)
}

fn read_list(list: &ast::CompoundList, options: &ParserOptions, steps: &mut Vec<Step>) -> Option<()> {
    for ast::CompoundListItem(chain, separator) in &list.0 {
        matches!(separator, ast::SeparatorOperator::Sequence).then_some(())?;
        let rest = chain.additional.iter().map(|(ast::AndOr::And(next) | ast::AndOr::Or(next))| next);
        for (position, command) in
            [&chain.first].into_iter().chain(rest).flat_map(|pipeline| pipeline.seq.iter().enumerate())
        {
            match command {
                ast::Command::Simple(simple) => {
                    steps.push(Step { words: read_simple(simple, options)?, is_piped_to: position > 0 })
                }
                ast::Command::Compound(ast::CompoundCommand::Subshell(inner), redirects) => {
                    redirects.iter().flat_map(|list| &list.0).all(touches_no_file).then_some(())?;
                    read_list(&inner.list, options, steps)?;
                }
                _ => return None,
            }
        }
    }
    Some(())
}

fn read_simple(command: &ast::SimpleCommand, options: &ParserOptions) -> Option<Vec<String>> {
    let literal = |word: &ast::Word| unquote(&word.value, &word::parse(&word.value, options).ok()?);
    for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
        let Item::AssignmentWord(_, assignment) = item else { return None };
        HARMLESS_VARIABLES.contains(&literal(assignment)?.split_once('=')?.0).then_some(())?;
    }
    let mut words = vec![literal(command.word_or_name.as_ref()?).filter(|program| !expands(program))?];
    for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
        match item {
            Item::Word(word) | Item::AssignmentWord(_, word) => words.push(literal(word)?),
            Item::IoRedirect(redirect) if touches_no_file(redirect) => {}
            _ => return None,
        }
    }
    Some(words)
}

fn touches_no_file(redirect: &ast::IoRedirect) -> bool {
    match redirect {
        ast::IoRedirect::File(_, _, Target::Fd(_)) => true,
        ast::IoRedirect::File(_, _, Target::Duplicate(word)) => matches!(word.value.as_str(), "1" | "2"),
        ast::IoRedirect::File(_, _, Target::Filename(word)) | ast::IoRedirect::OutputAndError(word, _) => {
            word.value == "/dev/null"
        }
        _ => false,
    }
}

fn unquote(source: &str, pieces: &[WordPieceWithSource]) -> Option<String> {
    let text = |piece: &WordPieceWithSource| match &piece.piece {
        WordPiece::Text(text) if !text.contains('`') => Some(text.clone()),
        WordPiece::SingleQuotedText(text) => Some(text.clone()),
        WordPiece::DoubleQuotedSequence(inner) => unquote(source, inner),
        WordPiece::EscapeSequence(escape) => escape.get(1..).map(Into::into),
        // Agents like to end with `echo "exit $?"`.
        WordPiece::ParameterExpansion(_) if source.get(piece.start_index..piece.end_index) == Some("$?") => {
            Some("$?".into())
        }
        _ => None,
    };
    pieces.iter().map(text).collect()
}
