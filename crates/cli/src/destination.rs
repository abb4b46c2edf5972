//! `-o FILE`, for the commands that make a report.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::Result;
use clap::{Args, ValueEnum};
use rootrank_files::{Kind, Target};
use rootrank_report::Style;

use crate::output::print;

const REPORT: Kind = Kind { name: "a report", begins: rootrank_pipeline::is_own_report };

#[derive(Args)]
pub struct Destination {
    /// Save the report in this file, such as report.html, report.json or report.md
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// By default, standard output.
#[derive(Default)]
pub struct Sink {
    file: Option<Target>,
    /// The format that the file's ending names.
    format: Option<String>,
}

impl Destination {
    /// Comes before the work, so that a bad path costs none. With no `inputs` here, the file is for its owner alone.
    pub fn open(&self, inputs: &[PathBuf]) -> Result<Sink> {
        let Some(path) = self.output.as_ref().filter(|path| path.as_os_str() != "-") else {
            return Ok(Sink::default());
        };
        let file = Target::new(path, REPORT, inputs)?;
        let format = path.extension().and_then(|ending| ending.to_str()).map(|ending| match ending {
            "md" => "markdown".into(),
            "htm" => "html".into(),
            ending => ending.into(),
        });
        let sink = Sink { file: Some(file), format };
        Ok(if inputs.is_empty() { sink.private() } else { sink })
    }
}

impl Sink {
    /// For a report on logs of which it is not known who may read them.
    pub fn private(self) -> Self {
        Self { file: self.file.map(Target::private), ..self }
    }

    /// Beside a file, a terminal gets the `text` form.
    pub fn deliver<F: ValueEnum>(
        &self,
        chosen: Option<F>,
        text: F,
        style: Style,
        render: impl Fn(F, Style) -> String,
    ) -> Result<()> {
        if !self.is_file() {
            return print(&render(chosen.unwrap_or(text), style));
        }
        self.save(chosen, text.clone(), style, &render)?;
        if io::stdout().is_terminal() { print(&render(text, style)) } else { Ok(()) }
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Writes only the file, if there is one.
    pub fn save<F: ValueEnum>(
        &self,
        chosen: Option<F>,
        text: F,
        style: Style,
        render: impl Fn(F, Style) -> String,
    ) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let format = chosen.or_else(|| F::from_str(self.format.as_ref()?, true).ok()).unwrap_or(text);
        Ok(file.write(
            render(format, Style { color: false, width: Style::default().width, ..style }).as_bytes(),
        )?)
    }
}
