//! How output looks, and where it goes.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use anyhow::{Context, Result};
use clap::{Args, ColorChoice, ValueEnum};
use rootrank_facts::Lang;
use rootrank_report::{Style, untrusted::neutralise};

/// Longer lines of prose are hard to read.
const WIDEST: usize = 120;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Look {
    /// The language [default: the locale's]
    #[arg(long, value_enum)]
    lang: Option<Language>,
    /// Show everything: fold no list, and quote up to 400 bytes of each line
    #[arg(short, long)]
    verbose: bool,
    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    En,
    Zh,
}

/// The output flags of a command that lists things.
#[derive(Args)]
pub struct Listing {
    #[command(flatten)]
    pub look: Look,
    /// The form of the output
    #[arg(long, value_enum, default_value = "text")]
    pub format: ListFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ListFormat {
    Text,
    Json,
}

impl Look {
    pub fn style(&self) -> Style {
        self.style_for(io::stdout())
    }

    pub fn style_for(&self, stream: impl IsTerminal + std::os::fd::AsFd) -> Style {
        let lang = match self.lang {
            Some(Language::En) => Lang::En,
            Some(Language::Zh) => Lang::Zh,
            None => locale(),
        };
        let color = match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => {
                stream.is_terminal()
                    && variable("NO_COLOR").is_none()
                    && variable("TERM").is_none_or(|term| term != "dumb")
            }
        };
        let columns = terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
        let width = columns.map_or(Style::default().width, |columns| columns.min(WIDEST));
        Style { lang, verbose: self.verbose, color, width }
    }
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn locale() -> Lang {
    match ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(variable) {
        Some(locale) if locale.starts_with("zh") => Lang::Zh,
        _ => Lang::En,
    }
}

pub fn print(text: &str) -> Result<()> {
    write_out(|out| out.write_all(text.as_bytes()))
}

/// A reader that has seen enough and closes the pipe is no error.
pub fn write_out(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn warn(message: impl Display) {
    tell("warning", message);
}

/// Messages name files, whose names are as untrusted as their text.
pub fn tell(level: &str, message: impl Display) {
    let message = message.to_string();
    let lines: Vec<_> = message.lines().map(neutralise).collect();
    let _ = writeln!(io::stderr(), "{level}: {}", lines.join("\n  "));
}
