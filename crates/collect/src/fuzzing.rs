//! The fuzzer's way to the parsers that otherwise sit behind a call to a scheduler or a node.

use std::sync::LazyLock;

use crate::{
    Span,
    places::{Kind, Wanted},
    redact::Redactor,
    slurm::{nodes, outputs, record},
    survey,
};

static REDACTOR: LazyLock<Redactor> = LazyLock::new(|| Redactor::new("salt", ["user"]));

pub fn parse_as_every_reply(text: &str) {
    for job in [record::parse_controller(text), record::parse_accounting(&text.replace('|', "\x1f"), "7_2")]
        .into_iter()
        .flatten()
    {
        for pattern in job.outputs.iter().chain(&outputs::named_in(text)) {
            outputs::expand(pattern, &job);
        }
    }
    outputs::expand(text, &record::JobRecord::default());
    nodes::parse(text, Span::default());
    let _ = survey::parse(text.as_bytes(), &[Wanted::new(Kind::Output, "/a", None)]);
    REDACTOR.text(text);
}
