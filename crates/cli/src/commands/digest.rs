//! `rootrank digest`

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use anyhow::{Result, ensure};
use clap::{Args, builder::NonEmptyStringValueParser};
use rootrank_files::{Kind, Target};
use rootrank_pipeline::{begins_digest, write_digest};

use crate::{
    input::{Logs, discard, or_pipe, warn_of_skips},
    output::write_out,
};

const DIGEST: Kind = Kind { name: "a digest", begins: begins_digest };

#[derive(Args)]
pub struct Digest {
    /// Where to write the digest; - for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The name of the node that these logs are from, for logs that do not say
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    node: Option<String>,
    #[command(flatten)]
    logs: Logs,
}

impl Digest {
    pub fn run(self) -> Result<u8> {
        let file = if self.output.as_os_str() == "-" {
            ensure!(
                !io::stdout().is_terminal(),
                "a digest is not text; redirect it, or name a file after -o"
            );
            None
        } else {
            Some(Target::new(&self.output, DIGEST, &or_pipe(&self.logs.paths)?)?)
        };
        let digest = self.logs.digest(self.node)?;
        warn_of_skips(&digest.skipped);
        match file {
            Some(file) => {
                let mut bytes = Vec::new();
                write_digest(&digest, &mut bytes).and_then(|()| file.write(&bytes))?
            }
            None => write_out(|out| write_digest(&digest, out))?,
        }
        discard(digest);
        Ok(0)
    }
}
