//! The same scripts that go to nodes, run by this machine's shell.

use std::{
    fs,
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use rootrank_cluster::{Failure, Fanout, Limits, Program, Route, Script, quote};

const AMPLE: Limits = Limits { time: Duration::from_secs(120), bytes: 1 << 20 };

fn run(script: &Script, limits: Limits) -> Result<String, Failure> {
    let mut output = Vec::new();
    Route::Local.run(script, limits, &mut output).map(|()| String::from_utf8(output).unwrap())
}

#[test]
fn any_word_stays_text() {
    for word in ["", "a b", "$(echo x)`echo y`", "it's", "a\nb", r"\n\\ \c \0101", "*", "~", "-n", "日志;#!"]
    {
        assert_eq!(run(&Script::new(format!("printf %s {}", quote(word))), AMPLE).unwrap(), word);
    }
}

#[test]
fn a_carried_program_runs_and_is_removed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let padding = "#".repeat(300_000);
    fs::write(&file, format!("#!/bin/sh\n{padding}\necho \"$0\"; echo \"$1\"; cat\n")).unwrap();
    let output = run(&Program::Carried(file.path().into()).script(&["a 'b"], "in\nput"), AMPLE).unwrap();
    let (copy, rest) = output.split_once('\n').unwrap();
    assert_eq!(rest, "a 'b\nin\nput");
    assert!(!Path::new(copy).parent().unwrap().exists());
}

#[test]
fn failures_are_told_apart() {
    assert_eq!(run(&Script::new("echo bad >&2; exit 3"), AMPLE), Err(Failure::Failed("bad".into())));
    let short = Limits { time: Duration::from_secs(1), ..AMPLE };
    assert_eq!(run(&Script::new("exec sleep 600"), short), Err(Failure::Slow(1)));
    assert!(run(&Script::new("exec yes"), AMPLE).unwrap_err().to_string().contains("larger than"));
}

#[test]
fn an_option_is_no_host() {
    for host in ["-V", "a b", "a;b", "./hosts", ""] {
        let route = Route::Ssh { host: host.into(), options: Vec::new() };
        let failure = route.run(&Script::new(":"), AMPLE, &mut Vec::new()).unwrap_err();
        assert!(failure.to_string().ends_with("is not a host name"), "{failure}");
    }
}

#[test]
fn fan_out_is_bounded_and_keeps_order() {
    let (busy, most) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let items: Vec<_> = (0..24).collect();
    let results = Fanout { width: 3, progress: false }.map("", &items, |item| {
        most.fetch_max(busy.fetch_add(1, SeqCst) + 1, SeqCst);
        let output = run(&Script::new(format!("echo {item}")), AMPLE).unwrap();
        busy.fetch_sub(1, SeqCst);
        output.trim().parse::<i32>().unwrap()
    });
    assert_eq!(results, items);
    assert!(most.into_inner() <= 3);
}

/// With `-G`, ssh reads its options and connects to nothing.
#[test]
fn ssh_takes_our_command_whatever_the_users_configuration_runs() {
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, "IgnoreUnknown UseKeychain\nUseKeychain yes\nRemoteCommand tmux new\n").unwrap();
    let options = vec!["-G".into(), format!("-F{}", config.path().display())];
    let mut command = Route::Ssh { host: "localhost".into(), options }.command(AMPLE);
    assert!(command.get_args().any(|argument| argument == "RemoteCommand=none"));
    // The machine need not have ssh.
    if let Ok(output) = command.output() {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
