//! A site's own rule files: more rules, mutes and masks.

use std::fmt;

use rootrank_facts::Arrange;

use crate::{Catalog, Rule, RuleFile, parse::parse, validate};

/// Why a part of a rule file was refused, or has no effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

impl std::error::Error for Problem {}

impl Catalog {
    /// Adds what is sound in a site's file, and returns the rest. Loading a text twice changes nothing.
    pub fn load(&mut self, name: &str, text: &str) -> Vec<Problem> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if self.site_files().contains(&text) {
            return Vec::new();
        }
        let mut errors = self.apply(&text).unwrap_or_else(|error| vec![error]);
        errors.arrange();
        let line_feeds: Vec<_> = rootrank_kernels::search::places(text.as_bytes(), *b"\n").collect();
        let line = |at| line_feeds.partition_point(|&feed| feed < at) + 1;
        errors
            .into_iter()
            .map(|(at, message)| Problem { file: name.into(), line: line(at), message })
            .collect()
    }

    /// Adds the rules of a file that came with a digest. Its mutes and masks are for that digest's logs alone.
    pub fn learn(&mut self, text: &str) {
        for (_, rule) in parse(text).into_iter().flat_map(|parsed| parsed.rules) {
            // Its problems were reported where the digest was made.
            let _ = self.admit(rule);
        }
    }

    fn apply(&mut self, text: &str) -> Result<Vec<(usize, String)>, (usize, String)> {
        let parsed = parse(text)?;
        self.add_site_file(text);
        let mut errors = parsed.errors;
        let mut added = Vec::new();
        for (at, rule) in parsed.rules {
            let id = rule.id.clone();
            match self.admit(rule) {
                Ok(ids) => added.push((at, ids)),
                Err(faults) => {
                    errors.extend(faults.iter().map(|fault| (at, format!("rule `{id}`: {fault}"))))
                }
            }
        }
        // Such a rule stays: its target may be in a file that is loaded later.
        for (at, ids) in added {
            let rules = ids.iter().filter_map(|id| self.get(id));
            let mut faults: Vec<_> = rules.flat_map(|rule| validate::dangling(rule, self)).collect();
            faults.arrange();
            faults.dedup();
            errors.extend(faults.iter().map(|fault| (at, format!("rule `{}`: {fault}", ids[0]))));
        }
        for (at, prefix) in parsed.prefixes {
            match validate::prefix(&prefix) {
                Ok(()) => self.add_prefix(prefix),
                Err(fault) => errors.push((at, format!("prefix `{}`: {fault}", prefix.id))),
            }
        }
        for (at, marker) in parsed.markers {
            match validate::marker(&marker) {
                Ok(()) => self.add_marker(marker),
                Err(fault) => errors.push((at, format!("marker `{}`: {fault}", marker.id))),
            }
        }
        for (at, name) in parsed.mute {
            errors.extend(
                self.mute_by_name(&name).err().map(|fault| (at, format!("cannot mute `{name}`: {fault}"))),
            );
        }
        for (at, keywords) in parsed.mask {
            if keywords.iter().all(|keyword| keyword.trim().is_empty()) {
                errors.push((at, "a mask without keywords would hide every line".into()));
            } else {
                self.add_mask(keywords);
            }
        }
        Ok(errors)
    }

    /// Returns the ids of the rule and its rows.
    fn admit(&mut self, rule: Rule) -> Result<Vec<String>, Vec<String>> {
        let family = rule.with_rows();
        let mut faults = validate::family(&family);
        if family[0].derived {
            faults.push("only built-in rules can be `derived`".into());
        }
        if family.iter().any(|rule| self.get(&rule.id).is_some()) {
            faults.push("the id is taken; to replace a rule, mute it and give yours another id".into());
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        let ids = family.iter().map(|rule| rule.id.clone()).collect();
        family.into_iter().for_each(|rule| self.add(rule));
        Ok(ids)
    }

    fn mute_by_name(&mut self, name: &str) -> Result<(), &'static str> {
        let is_named = |rule: &Rule| {
            rule.id == name || rule.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name))
        };
        let named =
            self.rules().iter().filter(|rule| is_named(rule) || self.table_of(rule).is_some_and(is_named));
        let named: Vec<_> = named.map(|rule| (rule.id.clone(), rule.derived)).collect();
        if named.is_empty() {
            return Err("no rule has this id or alias");
        }
        if named.iter().all(|&(_, derived)| derived) {
            return Err(
                "it is a conclusion of the engine, and matches no line; mask the lines that lead to it",
            );
        }
        named.iter().filter(|(_, derived)| !derived).for_each(|(id, _)| self.mute(id));
        Ok(())
    }
}

/// The JSON Schema of a rule file, for editors.
pub fn json_schema() -> String {
    let mut schema = schemars::schema_for!(RuleFile).to_value();
    // The loader fills in a missing language.
    if let Some(text) = schema.pointer_mut("/$defs/Text").and_then(|text| text.as_object_mut()) {
        text.remove("required");
        text.insert("minProperties".into(), 1.into());
    }
    format!("{schema:#}\n")
}
