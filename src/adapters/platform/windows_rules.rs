//! The ways of Windows that need no system call, so that they are tested everywhere.

use std::ffi::OsString;

use crate::domain::environment::Environment;

/// What follows `cmd.exe` to have it run one line as written: no start-up commands, and one pair of quotes removed.
pub const SHELL_FLAGS: [&str; 3] = ["/d", "/s", "/c"];
const USUAL_PATHEXT: [&str; 4] = [".COM", ".EXE", ".BAT", ".CMD"];

/// How a program and its arguments are to be started.
#[derive(Debug, PartialEq)]
pub enum Start {
    Words(Vec<String>),
    /// `cmd.exe` does not undo the usual quoting, so `line` goes to it as it is.
    Shell {
        program: String,
        line: String,
    },
}

/// The files that a plan depends on.
pub trait Disk {
    fn read(&self, path: &str) -> Option<String>;
    fn has(&self, path: &str) -> bool;
    fn on_path(&self, program: &str) -> Option<String>;
}

/// A batch file's arguments pass through `cmd.exe`, where a prompt could become a command. So an npm
/// shim is replaced by what it would run, and any other batch file gets only harmless arguments.
pub fn plan(words: &[String], disk: &impl Disk) -> Result<Start, String> {
    let (program, arguments) = words.split_first().ok_or("there is no program to start")?;
    if let [flags @ .., line] = arguments
        && flags == SHELL_FLAGS
        && stem(program) == "cmd"
    {
        return Ok(Start::Shell { program: program.clone(), line: format!("\"{line}\"") });
    }
    // Windows drops these from the end of a name.
    let name = program.trim_end_matches(['.', ' ']).to_ascii_lowercase();
    if !name.ends_with(".cmd") && !name.ends_with(".bat") {
        return Ok(Start::Words(words.into()));
    }
    if let Some(direct) = behind_shim(program, disk) {
        return Ok(Start::Words([&direct, arguments].concat()));
    }
    match arguments.iter().flat_map(|word| word.chars()).find(|c| "\"%!\r\n".contains(*c)) {
        Some(c) => Err(format!(
            "{program} is a batch file, which cannot safely be given an argument with {c:?} in it; name the program that it runs instead"
        )),
        None => Ok(Start::Words(words.into())),
    }
}

/// The words that a shim of npm, pnpm or yarn puts before its own arguments.
fn behind_shim(shim: &str, disk: &impl Disk) -> Option<Vec<String>> {
    let (text, directory) = (disk.read(shim)?, &shim[..shim.rfind(['\\', '/'])?]);
    let beside = |word: &str| {
        let rest = word.strip_prefix("%dp0%").or_else(|| word.strip_prefix("%~dp0"))?;
        Some(format!("{directory}\\{}", rest.trim_start_matches('\\'))).filter(|_| !rest.contains('%'))
    };
    // A batch file that sets more than a shim does would not run the same without it.
    let is_own = |line: &str| {
        let line = line.trim_start_matches([' ', '\t', '@']).to_ascii_lowercase();
        let set = line.strip_prefix("set ").map(|set| set.trim_start_matches('"'));
        set.is_none_or(|set| {
            ["dp0=", "_prog=", "pathext=", "node_path="].iter().any(|name| set.starts_with(name))
        })
    };
    text.lines().all(is_own).then_some(())?;
    let last = text.lines().filter_map(|line| line.trim_end().strip_suffix("%*")).next_back()?;
    let words = split(last.rsplit(" & ").next()?.trim_start_matches([' ', '\t', '@']));
    let (target, before) = words.split_last()?;
    let target = beside(target).filter(|target| disk.has(target))?;
    let Some((runner, flags)) = before.split_first() else {
        return target.to_ascii_lowercase().ends_with(".exe").then(|| vec![target]);
    };
    let is_node = stem(runner) == "node" || (runner == "%_prog%" && text.contains("\"_prog=node\""));
    (is_node && flags.iter().all(|flag| flag.starts_with('-') && !flag.contains('%'))).then_some(())?;
    let node = beside("%dp0%node.exe").filter(|node| disk.has(node)).or_else(|| disk.on_path("node.exe"))?;
    Some([&[node], flags, &[target]].concat())
}

fn split(line: &str) -> Vec<String> {
    let pieces = line.split('"').enumerate();
    let words =
        pieces.flat_map(
            |(index, piece)| if index % 2 == 1 { vec![piece] } else { piece.split_whitespace().collect() },
        );
    words.map(Into::into).collect()
}

fn stem(program: &str) -> String {
    let name = program.rsplit(['\\', '/']).next().unwrap_or(program).to_ascii_lowercase();
    name.strip_suffix(".exe").unwrap_or(&name).into()
}

pub fn is_shell(program: &str) -> bool {
    matches!(&*stem(program), "cmd" | "powershell" | "pwsh" | "bash" | "sh" | "zsh" | "fish" | "nu")
}

/// Whether a command line starts a shell for a person, and not for a command or a script.
pub fn is_interactive_shell(words: &[String]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_ascii_lowercase()).collect();
    let stays = arguments.iter().any(|word| matches!(&**word, "/k" | "-noexit"));
    let is_plain =
        |word: &String| matches!(&**word, "-l" | "-i" | "--login" | "-nologo" | "-noprofile" | "/d");
    is_shell(program) && (stays || arguments.iter().all(is_plain))
}

/// What the system says, whatever the environment does.
pub struct Machine {
    /// Such as `C:\Windows`.
    pub root: String,
    pub profile: Option<String>,
    pub name: String,
    pub session: Option<String>,
}

/// What `given` lacks, with the values that it should have. Without `ProgramData`, Windows' own ssh
/// exits with 255 and prints nothing. With a shortened `PATHEXT`, `cmd` finds no program.
pub fn missing_variables(given: &Environment, machine: &Machine) -> Vec<(&'static str, OsString)> {
    let text = |name| given.get(name).map(|value| value.to_string_lossy().into_owned());
    let root = text("SystemRoot").unwrap_or_else(|| machine.root.clone());
    let drive = text("SystemDrive").unwrap_or_else(|| root.chars().take(2).collect());
    let system = format!(r"{root}\System32");
    let mut usual = vec![
        ("ProgramData", format!(r"{drive}\ProgramData")),
        ("ProgramFiles", format!(r"{drive}\Program Files")),
        ("ComSpec", format!(r"{system}\cmd.exe")),
        ("PATH", format!(r"{system};{root};{system}\WindowsPowerShell\v1.0;{system}\OpenSSH")),
        ("OS", "Windows_NT".into()),
        ("COMPUTERNAME", machine.name.clone()),
        ("SystemDrive", drive),
        ("windir", root.clone()),
        ("SystemRoot", root),
    ];
    usual.extend(machine.session.clone().map(|session| ("SESSIONNAME", session)));
    if let Some(profile) = text("USERPROFILE").or_else(|| machine.profile.clone()) {
        let local = format!(r"{profile}\AppData\Local");
        usual.extend(["TEMP", "TMP"].map(|name| (name, format!(r"{local}\Temp"))));
        usual.extend([("APPDATA", format!(r"{profile}\AppData\Roaming")), ("LOCALAPPDATA", local)]);
        usual.extend(["USERPROFILE", "HOME"].map(|name| (name, profile.clone())));
    }
    usual.retain(|(name, _)| given.get(name).is_none());
    let listed = text("PATHEXT").unwrap_or_default();
    let listed: Vec<&str> = listed.split(';').filter(|ending| !ending.is_empty()).collect();
    let mut lacking = USUAL_PATHEXT.to_vec();
    lacking.retain(|usual| !listed.iter().any(|ending| ending.eq_ignore_ascii_case(usual)));
    if !lacking.is_empty() {
        usual.push(("PATHEXT", [lacking, listed].concat().join(";")));
    }
    usual.into_iter().map(|(name, value)| (name, value.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIM: &str = r"C:\my npm\agent.cmd";
    const SCRIPT: &str = r"C:\my npm\node_modules\agent\cli.js";
    const PROMPT: &str = "say \"hi\" & del %USERPROFILE%!\n";
    const NPM: &str = r#"@ECHO off
GOTO start
:find_dp0
SET dp0=%~dp0
EXIT /b
:start
SETLOCAL
CALL :find_dp0

IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
  SET PATHEXT=%PATHEXT:;.JS;=;%
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\node_modules\agent\cli.js" %*
"#;

    /// A shim's text, and the other files.
    impl Disk for (&str, &[&str]) {
        fn read(&self, _: &str) -> Option<String> {
            Some(self.0.replace('\n', "\r\n"))
        }

        fn has(&self, path: &str) -> bool {
            self.1.contains(&path)
        }

        fn on_path(&self, program: &str) -> Option<String> {
            Some(format!(r"C:\path\{program}"))
        }
    }

    fn owned(words: &[&str]) -> Vec<String> {
        words.iter().map(|word| (*word).into()).collect()
    }

    fn planned(words: &[&str], shim: &str, files: &[&str]) -> Result<Start, String> {
        plan(&owned(words), &(shim, files))
    }

    #[test]
    fn a_shim_is_replaced_by_what_it_runs() {
        let (node, exe) = (r"C:\my npm\node.exe", r"C:\my npm\bin\agent.exe");
        let older =
            "@IF EXIST \"%~dp0\\node.exe\" (\n) ELSE (\n  node  \"%~dp0\\node_modules\\agent\\cli.js\" %*\n)";
        let cases: [(&str, &[&str], &[&str]); 4] = [
            (NPM, &[SCRIPT], &[r"C:\path\node.exe", "--no-warnings", SCRIPT, PROMPT]),
            (NPM, &[SCRIPT, node], &[node, "--no-warnings", SCRIPT, PROMPT]),
            (older, &[SCRIPT], &[r"C:\path\node.exe", SCRIPT, PROMPT]),
            ("SET dp0=%~dp0\n\"%dp0%\\bin\\agent.exe\"   %*\n", &[exe], &[exe, PROMPT]),
        ];
        for (shim, files, words) in cases {
            assert_eq!(planned(&[SHIM, PROMPT], shim, files), Ok(Start::Words(owned(words))));
        }
    }

    #[test]
    fn another_batch_file_gets_only_harmless_arguments() {
        let (sets_a_key, runs_python) = (format!("SET KEY=1\n{NPM}"), NPM.replace("=node", "=python"));
        for (shim, files) in
            [("", &[SCRIPT][..]), (NPM, &[]), (&sets_a_key, &[SCRIPT]), (&runs_python, &[SCRIPT])]
        {
            for harmful in ["a\"b", "%PATH%", "hi!", "a\nb"] {
                assert!(planned(&[SHIM, harmful], shim, files).is_err(), "{harmful} {shim}");
            }
            assert_eq!(planned(&[SHIM, "-V"], shim, files), Ok(Start::Words(owned(&[SHIM, "-V"]))));
        }
        assert!(planned(&[r"C:\A.BAT. ", PROMPT], "", &[]).is_err());
        assert!(planned(&[r"C:\a.exe", PROMPT], "", &[]).is_ok());
        assert!(planned(&[], "", &[]).is_err());
    }

    #[test]
    fn a_line_reaches_cmd_as_written() {
        let program = r"C:\Windows\System32\CMD.exe";
        let start = Start::Shell { program: program.into(), line: r#"""a b.exe" "c" & d""#.into() };
        assert_eq!(planned(&[program, "/d", "/s", "/c", r#""a b.exe" "c" & d"#], "", &[]), Ok(start));
    }

    #[test]
    fn only_a_shell_with_no_command_is_a_persons() {
        for line in ["cmd.exe", "pwsh -NoLogo", r"C:\Git\bash.exe --login -i", "pwsh -noexit -command x"] {
            assert!(is_interactive_shell(&split(line)), "{line}");
        }
        for line in ["", "node.exe", "cmd /c x", "bash -l -c x", "powershell -File x.ps1", "bash x.sh"] {
            assert!(!is_interactive_shell(&split(line)), "{line}");
        }
    }

    #[test]
    fn stripped_variables_are_put_back_and_others_kept() {
        let machine = Machine {
            root: r"D:\Win".into(),
            profile: Some(r"D:\Users\a".into()),
            name: "PC".into(),
            session: Some("Console".into()),
        };
        let mut environment = Environment::default();
        environment.set("PATHEXT", ".CPL;.exe");
        environment.set("TEMP", r"E:\t");
        missing_variables(&environment, &machine)
            .into_iter()
            .for_each(|(name, value)| environment.set(name, value));
        for (name, value) in [
            ("ProgramData", r"D:\ProgramData"),
            ("ComSpec", r"D:\Win\System32\cmd.exe"),
            ("PATHEXT", ".COM;.BAT;.CMD;.CPL;.exe"),
            ("HOME", r"D:\Users\a"),
            ("TEMP", r"E:\t"),
            ("SESSIONNAME", "Console"),
        ] {
            assert_eq!(environment.get(name), Some(value.as_ref()), "{name}");
        }
        assert_eq!(missing_variables(&environment, &machine), []);
    }
}
