//! `rootrank rules`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use rootrank_files::Target;
use rootrank_pipeline::site;
use rootrank_report::{rules as view, untrusted::neutralise};
use rootrank_rules::Catalog;

use crate::{
    NEGATIVE,
    output::{ListFormat, Listing, print, tell, warn},
    site::SiteRules,
};

#[derive(Subcommand)]
pub enum Rules {
    /// List the rules
    List {
        /// Only those with all these words in their id, codes, title or keywords
        words: Vec<String>,
        #[command(flatten)]
        rules: SiteRules,
        #[command(flatten)]
        output: Listing,
    },
    /// Check your own rule files; the status is 1 if one has a problem
    Check {
        /// Files or folders, beside those in $ROOTRANK_RULES and ~/.config/rootrank/rules
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Convert a kg-config.json, an entity file or a blacklist of ascend-fd to a rule file
    Import {
        /// The JSON file of ascend-fd
        file: PathBuf,
        /// A new file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        /// Also convert the codes that built-in rules stand for
        #[arg(long)]
        all: bool,
    },
    /// Print the JSON Schema of a rule file
    Schema,
}

impl Rules {
    pub fn run(self) -> Result<u8> {
        match self {
            Self::List { words, rules, output: Listing { look, format } } => {
                let (catalog, style) = (rules.catalog()?, look.style());
                let found = catalog.search(&words.join(" "));
                print(&match format {
                    ListFormat::Text => view::table(&found, &catalog, style.lang).to_terminal(style),
                    ListFormat::Json => view::to_json(&found, &catalog, style.lang),
                })?;
            }
            Self::Check { paths } => return check(&paths),
            Self::Import { file, output, all } => import(&file, output.as_deref(), all)?,
            Self::Schema => print(&rootrank_rules::json_schema())?,
        }
        Ok(0)
    }
}

fn check(paths: &[PathBuf]) -> Result<u8> {
    let site::Loaded { catalog, mut problems } = site::load(paths)?;
    problems
        .extend(catalog.lost_examples().iter().map(|(rule, fault)| format!("rule `{}`: {fault}", rule.id)));
    let mut lines: String = problems.iter().map(|problem| format!("{}\n", neutralise(problem))).collect();
    let (files, rules) = (catalog.site_files().len(), catalog.rules().len());
    lines += &format!("site files: {files}, rules in all: {rules}, problems: {}\n", problems.len());
    print(&lines)?;
    Ok(if problems.is_empty() { 0 } else { NEGATIVE })
}

fn import(file: &Path, output: Option<&Path>, all: bool) -> Result<()> {
    let imported = rootrank_rules::import(&site::read(file)?, &Catalog::built_in(), all)
        .with_context(|| format!("cannot import {}", file.display()))?;
    match output.filter(|&path| path != "-") {
        Some(path) => {
            ensure!(path.symlink_metadata().is_err(), "{} exists; name a new file", path.display());
            // A rule file is edited by hand, so none is replaced.
            let new = rootrank_files::Kind { name: "new", begins: |_| false };
            Target::new(path, new, &[file.into()])?.write(imported.toml.as_bytes())?;
        }
        None => print(&imported.toml)?,
    }
    imported.warnings.iter().for_each(warn);
    let (count, known, failed) = (imported.imported, imported.known, imported.warnings.len());
    tell("note", format_args!("imported: {count}, built in already: {known}, left out: {failed}"));
    Ok(())
}
