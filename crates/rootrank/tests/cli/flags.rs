//! What holds for the flags of all commands.

use clap::Command;

use crate::sandbox::Sandbox;

/// Every command that `--help` lists, at any depth.
fn commands() -> Vec<Command> {
    let mut root = rootrank_cli::command().disable_help_subcommand(true);
    root.build();
    let (mut all, mut next) = (vec![root], 0);
    while let Some(command) = all.get(next).cloned() {
        all.extend(command.get_subcommands().filter(|command| !command.is_hide_set()).cloned());
        next += 1;
    }
    all
}

#[test]
fn no_two_flags_clash() {
    rootrank_cli::command().debug_assert();
}

#[test]
fn every_command_and_flag_has_help() {
    for command in commands() {
        assert!(command.get_about().is_some(), "{}", command.get_name());
        for argument in command.get_arguments().filter(|argument| !argument.is_hide_set()) {
            assert!(argument.get_help().is_some(), "{} {}", command.get_name(), argument.get_id());
        }
    }
}

#[test]
fn the_man_page_and_the_completions_have_every_flag() {
    for what in ["man", "bash", "zsh", "fish"] {
        let text = Sandbox::new().run(&["generate", what]).expect(0).stdout.replace("\\-", "-");
        for command in commands().iter().skip(1) {
            let shown = command.get_arguments().filter(|argument| !argument.is_hide_set());
            for flag in shown.filter_map(|argument| argument.get_long()) {
                let spellings = [format!("--{flag}"), format!("-l {flag}")];
                assert!(spellings.iter().any(|flag| text.contains(flag)), "{what}: {flag}");
            }
        }
    }
}

#[test]
fn the_top_help_lists_every_command_once_under_its_task() {
    let help = Sandbox::new().run(&["--help"]).expect(0).stdout;
    let (own, of_ascend_fd) = help.split_once("Coming from ascend-fd:").unwrap();
    for command in rootrank_cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let is_ascend_fds = command.get_about().unwrap().to_string().starts_with("As in ascend-fd");
        let part = if is_ascend_fds { of_ascend_fd } else { own };
        assert_eq!(
            part.matches(&format!("\n  {} ", command.get_name())).count(),
            1,
            "{}",
            command.get_name()
        );
    }
}
