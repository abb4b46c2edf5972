//! The examples in the README and in `docs/`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use clap::error::ErrorKind;

use crate::sandbox::Sandbox;

struct Block {
    page: PathBuf,
    /// Empty for an indented block.
    language: String,
    text: String,
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages =
        docs.chain([repository().join("README.md")]).filter(|page| page.extension() == Some("md".as_ref()));
    pages.map(|page| (page.clone(), fs::read_to_string(page).unwrap())).collect()
}

fn blocks() -> Vec<Block> {
    let mut blocks = Vec::new();
    for (page, text) in pages() {
        let mut add = |language: &str, text: &str| {
            blocks.push(Block { page: page.clone(), language: language.into(), text: text.into() });
        };
        for (at, part) in text.split("\n```").enumerate() {
            match part.split_once('\n').filter(|_| at % 2 == 1) {
                Some((language, code)) => add(language, code),
                None => {
                    part.lines().filter_map(|line| line.strip_prefix("    ")).for_each(|line| add("", line))
                }
            }
        }
    }
    blocks
}

/// A call of rootrank, and the lines that the page shows as its output.
struct Call {
    page: PathBuf,
    args: Vec<String>,
    shown: Vec<String>,
}

fn calls() -> Vec<Call> {
    let mut calls = Vec::new();
    for Block { page, language, text } in blocks() {
        let text = format!("\n{}", text.replace("\\\n", ""));
        let commands = match language.as_str() {
            "console" => text.split("\n$ "),
            "sh" | "" => text.split("\n"),
            _ => continue,
        };
        for mut lines in commands.skip(1).map(str::lines) {
            if let Some(args) = lines.next().and_then(arguments) {
                calls.push(Call { page: page.clone(), args, shown: lines.map(String::from).collect() });
            }
        }
    }
    calls
}

/// The words after `rootrank`, if the line runs it.
fn arguments(line: &str) -> Option<Vec<String>> {
    let line = line.replace("cargo run --release -p rootrank --", "rootrank");
    let words = shlex::split(&line)?;
    let start = words.iter().position(|word| word == "rootrank")?;
    let is_run =
        start == 0 || ["srun", "mpirun", "sudo", "ssh"].contains(&&*words[0]) || words[start - 1] == "|";
    let args = words[start + 1..]
        .iter()
        .take_while(|word| !word.trim_start_matches('2').starts_with(['>', '<', '|', '&']));
    is_run.then(|| args.cloned().collect())
}

#[test]
fn every_call_names_real_commands_and_flags() {
    let calls = calls();
    assert!(calls.len() > 20);
    for Call { page, args, .. } in calls {
        let is_synopsis = args.iter().any(|word| word.starts_with('['));
        let has_placeholder =
            args.iter().any(|word| word.starts_with(|c: char| c == '$' || c.is_uppercase()));
        let root = rootrank_cli::command().no_binary_name(true);
        let words = rootrank_cli::with_command(&root, args.iter().map(Into::into).collect());
        let parsed = root.try_get_matches_from(words);
        match parsed.map_err(|error| (error.kind(), error)) {
            Ok(_) | Err((ErrorKind::DisplayHelp | ErrorKind::DisplayVersion, _)) => {}
            Err((ErrorKind::ValueValidation, _)) if has_placeholder => {}
            Err((_, error)) => assert!(is_synopsis, "{}: {args:?}: {error}", page.display()),
        }
    }
}

#[test]
fn calls_that_need_only_the_repository_print_what_is_shown() {
    let is_runnable = |Call { args, .. }: &Call| match args.first().map(String::as_str) {
        Some("analyze" | "show" | "digest") => args.iter().any(|word| word.starts_with("examples/")),
        Some("explain" | "generate") => !args.iter().any(|word| word.chars().all(|c| !c.is_alphanumeric())),
        _ => false,
    };
    let calls: Vec<_> =
        calls().into_iter().filter(|call| !is_guide(&call.page)).filter(is_runnable).collect();
    assert!(calls.iter().any(|call| !call.shown.is_empty()));
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(repository().join("examples"), sandbox.path("examples")).unwrap();
    for Call { page, args, shown } in calls {
        let printed = sandbox.run(&Vec::from_iter(args.iter().map(String::as_str))).expect(0).stdout;
        assert_shows(&page, shown.iter().map(String::as_str), &printed);
    }
}

/// A page may leave lines out.
fn assert_shows<'a>(page: &Path, shown: impl Iterator<Item = &'a str>, printed: &str) {
    let mut rest = printed.lines();
    for line in shown.filter(|line| !["", "…"].contains(&line.trim())) {
        assert!(rest.any(|it| it == line), "{} shows\n{line}\nbut it prints\n{printed}", page.display());
    }
}

fn is_guide(page: &Path) -> bool {
    page.ends_with("guide.md") || page.ends_with("guide.zh.md")
}

#[test]
fn a_shell_prints_what_the_guides_show() {
    let programs = Path::new(env!("CARGO_BIN_EXE_rootrank")).parent().unwrap();
    let sessions: Vec<_> =
        blocks().into_iter().filter(|it| it.language == "console" && is_guide(&it.page)).collect();
    assert!(sessions.len() >= 16);
    for Block { page, text, .. } in sessions {
        let sandbox = Sandbox::new();
        std::os::unix::fs::symlink(repository().join("examples"), sandbox.path("examples")).unwrap();
        for mut lines in format!("\n{text}").split("\n$ ").skip(1).map(str::lines) {
            let mut shell = Command::new("/bin/sh");
            shell
                .arg("-c")
                .arg(format!("exec 2>&1; {}", lines.next().unwrap()))
                .current_dir(sandbox.path(""));
            shell
                .env_clear()
                .env("HOME", sandbox.path("home"))
                .env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
            let done = shell.output().unwrap();
            let printed = String::from_utf8(done.stdout).unwrap();
            // Status 1 reports a finding.
            assert!(matches!(done.status.code(), Some(0 | 1)), "{}: {printed}", page.display());
            assert_shows(&page, lines, &printed);
        }
    }
}

#[test]
fn whole_rule_files_load_without_a_problem() {
    let is_whole =
        |block: &Block| block.language == "toml" && block.text.lines().any(|it| it == "version = 1");
    let files: Vec<_> = blocks().into_iter().filter(is_whole).collect();
    assert!(!files.is_empty());
    for file in files {
        // An example may be a built-in rule, whose id is taken.
        let text = file.text.replace("\nid = \"", "\nid = \"manual-");
        Sandbox::new().write("site.toml", text).run(&["rules", "check", "site.toml"]).expect(0);
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    for (page, text) in pages() {
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in
            targets.filter(|target| [".md", ".png", ".json"].iter().any(|end| target.ends_with(end)))
        {
            let exists = target.starts_with("http") || page.with_file_name(target).exists();
            assert!(exists, "{}: {target}", page.display());
        }
    }
}
