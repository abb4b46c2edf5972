//! The rules that the commands use: the site's, and those in ascend-fd's stores.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use rootrank_ascend_fd::{Program, home::Home};
use rootrank_pipeline::site::{Loaded, load};
use rootrank_rules::Catalog;

use crate::output::warn;

#[derive(Args)]
pub struct SiteRules {
    /// A file or folder of your own rules, beside those in $ROOTRANK_RULES and ~/.config/rootrank/rules
    #[arg(long = "rules", value_name = "PATH")]
    places: Vec<PathBuf>,
}

impl SiteRules {
    /// Problems become warnings, so that a typo in a rule does not cost the diagnosis.
    pub fn catalog(&self) -> Result<Catalog> {
        let loaded = site_rules(&self.places)?;
        loaded.problems.iter().for_each(warn);
        Ok(loaded.catalog)
    }
}

/// The rules that every diagnosis on this machine uses, with those at `named`.
pub fn site_rules(named: &[PathBuf]) -> Result<Loaded> {
    let mut loaded = load(named)?;
    for program in Program::ALL {
        match Home::of(program) {
            Ok(home) => loaded.catalog = home.knowledge(loaded.catalog, &mut loaded.problems).catalog,
            Err(error) => loaded.problems.push(error.to_string()),
        }
    }
    Ok(loaded)
}
