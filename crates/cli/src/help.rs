//! The top help, which lists the commands by task. clap has only one heading for all.

use std::fmt::Write;

use clap::{Command, builder::StyledStr};

const USAGE: &str =
    "rootrank PATH...        (the same as `rootrank analyze PATH...`)\n       rootrank COMMAND [OPTIONS]";
const TASKS: &[(&str, &[&str])] = &[
    ("A job has failed", &["analyze", "collect", "show", "explain"]),
    ("A job is running, hangs or is slow", &["run", "stacks", "watch", "record"]),
    ("Many jobs, and the cluster", &["history", "probe"]),
    ("Setting up", &["digest", "rules", "generate"]),
    ("Coming from ascend-fd", &["parse", "diag", "single-diag", "entity", "blacklist", "config", "version"]),
];

pub fn by_task(root: Command) -> Command {
    let (heading, literal) = (root.get_styles().get_header(), root.get_styles().get_literal());
    let width = TASKS.iter().flat_map(|(_, names)| *names).map(|name| name.len()).max().unwrap_or(0);
    let mut text = StyledStr::from("{about-with-newline}\n{usage-heading} {usage}\n");
    for (task, names) in TASKS {
        let _ = writeln!(text, "\n{heading}{task}:{heading:#}");
        for command in names.iter().filter_map(|name| root.find_subcommand(name)) {
            let (name, about) = (command.get_name(), command.get_about().cloned().unwrap_or_default());
            let _ = writeln!(text, "  {literal}{name:width$}{literal:#}  {about}");
        }
    }
    let _ = write!(text, "\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    root.override_usage(USAGE).help_template(text)
}
