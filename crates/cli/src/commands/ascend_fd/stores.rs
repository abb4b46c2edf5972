//! `entity`, `blacklist` and `config`

use std::{io, path::PathBuf};

use anyhow::Result;
use clap::{ArgGroup, Args};
use rootrank_ascend_fd::{
    Program,
    home::{self, Entities, Home, Settings},
};

use super::say;
use crate::{NEGATIVE, output::print};

#[derive(Args)]
#[command(group(ArgGroup::new("verb").required(true)))]
pub struct Entity {
    /// Add or change the entities in this file
    #[arg(short, long, value_name = "FILE", group = "verb")]
    update: Option<PathBuf>,
    /// Delete these
    #[arg(short, long, value_name = "CODE", num_args = 1.., group = "verb")]
    delete: Option<Vec<String>>,
    /// Print these, or all
    #[arg(short, long, value_name = "CODE", num_args = 0.., group = "verb")]
    show: Option<Vec<String>>,
    /// Check a file in the form of the store
    #[arg(short, long, value_name = "FILE", group = "verb")]
    check: Option<PathBuf>,
    /// Print only these parts
    #[arg(long, num_args = 1.., value_parser = ["attribute", "rule", "regex"], conflicts_with_all = ["update", "delete", "check"])]
    item: Vec<String>,
    /// Delete without asking
    #[arg(short, long, conflicts_with_all = ["update", "show", "check"])]
    force: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("verb").required(true)))]
pub struct Blacklist {
    /// Ignore lines that hold all these words
    #[arg(short, long, value_name = "WORD", num_args = 1.., group = "verb")]
    add: Option<Vec<String>>,
    /// Delete the entries with these numbers
    #[arg(short, long, value_name = "ID", num_args = 1.., group = "verb")]
    delete: Option<Vec<usize>>,
    /// Print the entries
    #[arg(short, long, group = "verb")]
    show: bool,
    /// Replace all entries by those of this file
    #[arg(short, long, value_name = "FILE", group = "verb")]
    file: Option<PathBuf>,
    /// Delete or replace without asking
    #[arg(long, conflicts_with_all = ["add", "show"])]
    force: bool,
}

#[derive(Args)]
#[command(group(ArgGroup::new("verb").required(true)))]
pub struct Config {
    /// Replace the settings by those of this file
    #[arg(short, long, value_name = "FILE", group = "verb")]
    update: Option<PathBuf>,
    /// Check the stored settings
    #[arg(short, long, group = "verb")]
    check: bool,
    /// Print them
    #[arg(short, long, group = "verb")]
    show: bool,
}

fn agrees(question: &str) -> Result<bool> {
    print(&format!("{question} Enter y to go on: "))?;
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    say(if agrees { "" } else { "Nothing was changed." })?;
    Ok(agrees)
}

/// Prints `success`, or else why each code was refused, and then the codes in the words that scripts look for.
fn conclude(refused: &[(String, String)], failure: &str, success: &str) -> Result<u8> {
    if refused.is_empty() {
        return say(success).map(|()| 0);
    }
    refused.iter().try_for_each(|(code, flaw)| say(&format!("Error: Entity {code} is refused: {flaw}.")))?;
    let codes: Vec<_> = refused.iter().map(|(code, _)| format!("'{code}'")).collect();
    say(&format!("Fault codes [{}] {failure}.", codes.join(", "))).map(|()| NEGATIVE)
}

impl Entity {
    pub fn run(self, program: Program) -> Result<u8> {
        const UNSOUND: &str = "fail to verify parameters";
        if let Some(file) = self.check {
            return conclude(
                &Entities::check(&file, program)?,
                UNSOUND,
                "Custom entity verification passed.",
            );
        }
        let home = Home::of(program)?;
        if let Some(file) = self.update {
            let (lock, mut entities) = (home.lock()?, Entities::of(&home)?);
            let refused = entities.update_from(&file)?;
            entities.save(&lock)?;
            conclude(&refused, UNSOUND, "Updated entity successfully.")
        } else if let Some(codes) = self.delete {
            if !self.force && !agrees(&format!("Delete {} entities?", codes.len()))? {
                return Ok(NEGATIVE);
            }
            let (lock, mut entities) = (home.lock()?, Entities::of(&home)?);
            let missing: Vec<_> =
                entities.delete(&codes).into_iter().map(|code| (code, "it is not stored".into())).collect();
            entities.save(&lock)?;
            conclude(
                &missing,
                "does not exist in user-defined fault entity set",
                "Deleted entity successfully.",
            )
        } else {
            let shown = Entities::of(&home)?.show(&self.show.unwrap_or_default(), &self.item);
            shown.lines().try_for_each(say).map(|()| 0)
        }
    }
}

impl Blacklist {
    pub fn run(self, program: Program) -> Result<u8> {
        let home = Home::of(program)?;
        if let Some(words) = self.add {
            let (lock, mut list) = (home.lock()?, home::Blacklist::of(&home)?);
            let oldest = list.add(words)?.map(|words| words.join(", "));
            list.save(&lock)?;
            oldest.iter().try_for_each(|it| {
                say(&format!("Warn: The blacklist is full, so its oldest entry goes: {it}"))
            })?;
            return say("add blacklist success").map(|()| 0);
        }
        let list = self.file.as_deref().map_or_else(|| home::Blacklist::of(&home), home::Blacklist::read)?;
        if self.show {
            say("[BLACKLIST]")?;
            let mut entries = list.entries().iter().enumerate();
            return entries
                .try_for_each(|(id, words)| say(&format!("{id}. {}", words.join(", "))))
                .map(|()| 0);
        }
        let unwanted = self.delete.map(|ids| list.pick(&ids)).transpose()?;
        // Nobody should wait for the lock while this waits for an answer.
        if !self.force && !agrees("Change the blacklist?")? {
            return Ok(NEGATIVE);
        }
        let lock = home.lock()?;
        match unwanted {
            Some(unwanted) => {
                home::Blacklist::of(&home)?.without(&unwanted).save(&lock)?;
                say("delete blacklist success")
            }
            None => {
                list.save(&lock)?;
                say("apply blacklist success")
            }
        }
        .map(|()| 0)
    }
}

impl Config {
    pub fn run(self, program: Program) -> Result<u8> {
        let home = Home::of(program)?;
        if let Some(file) = self.update {
            Settings::read(&file)?.save(&home.lock()?)?;
            return say("The custom config file was updated successfully.").map(|()| 0);
        }
        let settings = Settings::of(&home)?;
        let text = if self.show {
            settings.show()
        } else {
            "The custom config file was checked successfully.".into()
        };
        text.lines().try_for_each(say).map(|()| 0)
    }
}
