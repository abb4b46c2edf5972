//! Matches line rules in two steps: anchors on any thread, then the rest on lines that hold one.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};
use rootrank_facts::{Role, Source};
use rootrank_kernels::search::find;
use rustc_hash::FxHashMap;

use crate::{Anchors, Catalog, Level, Rule, digits};

#[derive(Debug)]
pub struct Matcher<'c> {
    catalog: &'c Catalog,
    /// The caller's markers come first, then the rules' anchors.
    literals: Vec<(&'c str, Vec<usize>)>,
    /// For each kind of log, built when first met, with the ids that its literals have above.
    anchors: [OnceLock<(Anchors, Vec<u32>)>; Source::ALL.len()],
    /// For each rule `regex` and then `extract`, compiled at its first hit.
    regexes: Vec<OnceLock<Vec<Option<Regex>>>>,
    levels: Vec<Level>,
}

/// Whether a line that differs only in its digits may give another result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Digits {
    Ignored,
    Matter,
}

/// A rule that matched a line.
#[derive(Debug)]
pub struct Hit<'c, 'l> {
    pub rule: &'c Rule,
    /// The line says that the fault is over.
    pub cleared: bool,
    fields: Vec<(String, &'l str)>,
}

impl<'c, 'l> Hit<'c, 'l> {
    /// A match that took no fields from its line.
    pub fn of(rule: &'c Rule) -> Self {
        Self { rule, cleared: false, fields: Vec::new() }
    }

    /// A named group of the rule's regexes.
    pub fn field(&self, name: &str) -> Option<&'l str> {
        self.fields.iter().find(|(field, _)| field == name).map(|&(_, value)| value)
    }
}

/// Classes such as `\d` mean ASCII, which compiles several times faster.
pub fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).unicode(false).build()
}

pub(crate) fn anchor(keywords: &[String]) -> &str {
    keywords.iter().rev().max_by_key(|keyword| keyword.len()).map_or("", String::as_str)
}

fn holds(line: &[u8], keyword: &[u8]) -> bool {
    find(line, keyword).is_some()
}

fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

fn holds_in_order<'l>(line: &'l str, keywords: &[String]) -> bool {
    let after =
        |rest: &'l [u8], keyword: &String| Some(&rest[find(rest, keyword.as_bytes())? + keyword.len()..]);
    keywords.iter().try_fold(line.as_bytes(), after).is_some()
}

pub(crate) fn applies_to(rule: &Rule, source: Source) -> bool {
    rule.sources.is_empty() || rule.sources.contains(&source)
}

impl<'c> Matcher<'c> {
    /// `markers` are literals that the caller wants found in the same pass, under their positions as ids.
    pub fn new(catalog: &'c Catalog, markers: &[&'c str]) -> Self {
        let mut literals: Vec<_> = markers.iter().map(|&marker| (marker, Vec::new())).collect();
        let mut positions = FxHashMap::default();
        let mut levels = vec![Level::Error];
        for (index, rule) in catalog.rules().iter().enumerate() {
            let clearing = rule.cleared_by.iter().filter(|_| !rule.alternatives.is_empty());
            for literal in rule.alternatives.iter().chain(clearing).map(|keywords| anchor(keywords)) {
                let position = *positions.entry(literal).or_insert_with(|| {
                    literals.push((literal, Vec::new()));
                    literals.len() - 1
                });
                literals[position].1.push(index);
            }
            for level in &rule.levels {
                if applies_to(rule, Source::Library) && !levels.contains(level) {
                    levels.push(*level);
                }
            }
        }
        let regexes = catalog.rules().iter().map(|_| OnceLock::new()).collect();
        Self { catalog, literals, anchors: Default::default(), regexes, levels }
    }

    pub fn catalog(&self) -> &'c Catalog {
        self.catalog
    }

    /// Whether any rule looks at library lines of this level.
    #[inline]
    pub fn wants(&self, level: Level) -> bool {
        self.levels.contains(&level)
    }

    fn anchors_of(&self, source: Source) -> &(Anchors, Vec<u32>) {
        self.anchors[source as usize].get_or_init(|| {
            let is_wanted = |rules: &[usize]| {
                rules.is_empty()
                    || rules.iter().any(|&index| applies_to(&self.catalog.rules()[index], source))
            };
            let wanted = (0..).zip(&self.literals).filter(|(_, (_, rules))| is_wanted(rules));
            let bytes = if source == Source::Console { digits::folded } else { <[u8]>::to_vec };
            let (ids, literals) = wanted.map(|(id, (literal, _))| (id, bytes(literal.as_bytes()))).unzip();
            (Anchors::new(literals), ids)
        })
    }

    /// Reports the places and ids of the markers and anchors in any number of lines that are not a console's.
    pub fn locate_anchors(&self, text: &[u8], source: Source, mut found: impl FnMut(usize, u32)) {
        let (anchors, ids) = self.anchors_of(source);
        anchors.locate(text, &mut |at, id| found(at, ids[id as usize]));
    }

    /// Appends the ids of the markers and anchors in a line.
    pub fn find_anchors(&self, line: &[u8], source: Source, found: &mut Vec<u32>) {
        if source == Source::Console {
            self.find_in_console(line, &mut Vec::new(), found);
            return;
        }
        let (anchors, ids) = self.anchors_of(source);
        let before = found.len();
        anchors.find(line, found);
        found[before..].iter_mut().for_each(|id| *id = ids[*id as usize]);
    }

    /// The same for a console's line, with a buffer to work in.
    fn find_in_console(&self, line: &[u8], folded: &mut Vec<u8>, found: &mut Vec<u32>) -> (bool, Digits) {
        let ((anchors, ids), before) = (self.anchors_of(Source::Console), found.len());
        folded.clear();
        folded.extend(line.iter().copied().map(digits::fold));
        let (mut may_promise, mut role) = (false, Digits::Ignored);
        anchors.locate(folded, &mut |at, id| {
            let id = ids[id as usize];
            if found[before..].contains(&id) {
                return;
            }
            let literal = self.literals[id as usize].0.as_bytes();
            may_promise = may_promise || self.promises(id, |keyword| holds(folded, &digits::folded(keyword)));
            if has_digit(literal) {
                role = Digits::Matter;
            }
            if line[at..].starts_with(literal) {
                found.push(id);
            }
        });
        (may_promise, role)
    }

    /// Appends the ids of those in a console's line, in order, if one is a marker or the anchor of a rule whose other
    /// keywords are there too. `folded` is a buffer to work in.
    pub fn find_promising(&self, line: &[u8], folded: &mut Vec<u8>, found: &mut Vec<u32>) -> Digits {
        let before = found.len();
        let (may_promise, role) = self.find_in_console(line, folded, found);
        let any = |has: &dyn Fn(&[u8]) -> bool| found[before..].iter().any(|&id| self.promises(id, has));
        let (is_promising, role) = match () {
            _ if !may_promise => (false, Digits::Ignored),
            _ if any(&|keyword| !has_digit(keyword) && holds(line, keyword)) => (true, role),
            _ => (any(&|keyword| holds(line, keyword)), Digits::Matter),
        };
        if is_promising {
            found[before..].sort_unstable()
        } else {
            found.truncate(before)
        }
        role
    }

    fn promises(&self, id: u32, has: impl Fn(&[u8]) -> bool) -> bool {
        let (literal, rules) = &self.literals[id as usize];
        let rules = rules.iter().map(|&index| &self.catalog.rules()[index]);
        let mut anchored = rules
            .flat_map(|rule| rule.alternatives.iter().chain(&rule.cleared_by))
            .filter(|keywords| anchor(keywords) == *literal)
            .peekable();
        let is_complete =
            |keywords: &Vec<String>| keywords.iter().all(|it| it == literal || has(it.as_bytes()));
        anchored.peek().is_none() || anchored.any(is_complete)
    }

    /// Whether the site asked to ignore this line.
    pub fn is_masked(&self, line: &str) -> bool {
        self.catalog
            .masks()
            .iter()
            .any(|keywords| keywords.iter().all(|keyword| line.contains(keyword.as_str())))
    }

    /// The rules that match a line in which `found` were found, and apart from them the muted ones.
    /// `level` is that of a library line.
    pub fn hits<'l>(
        &self,
        line: &'l str,
        found: &[u32],
        source: Source,
        level: Option<Level>,
    ) -> (Vec<Hit<'c, 'l>>, Vec<&'c Rule>) {
        let mut candidates = Vec::new();
        found.iter().for_each(|&id| candidates.extend_from_slice(&self.literals[id as usize].1));
        if candidates.is_empty() {
            return Default::default();
        }
        candidates.sort_unstable();
        candidates.dedup();
        let mut hits: Vec<Hit> = Vec::new();
        for hit in candidates.into_iter().filter_map(|index| self.try_rule(index, line, source, level)) {
            if hits.iter().all(|earlier| earlier.rule.id != hit.rule.id) {
                hits.push(hit);
            }
        }
        let muted = hits.extract_if(.., |hit| self.catalog.is_muted(hit.rule)).map(|hit| hit.rule).collect();
        if hits.iter().any(|hit| hit.rule.role == Role::Harmless) {
            hits.retain(|hit| hit.rule.role == Role::Harmless);
        }
        if hits.iter().any(|hit| !hit.rule.catch_all) {
            hits.retain(|hit| !hit.rule.catch_all);
        }
        (hits, muted)
    }

    /// Both steps at once, for a line that is not part of a scan.
    pub fn match_line<'l>(&self, line: &'l str, source: Source) -> Vec<Hit<'c, 'l>> {
        let mut found = Vec::new();
        self.find_anchors(line.as_bytes(), source, &mut found);
        self.hits(line, &found, source, None).0
    }

    fn try_rule<'l>(
        &self,
        index: usize,
        line: &'l str,
        source: Source,
        level: Option<Level>,
    ) -> Option<Hit<'c, 'l>> {
        let rule = &self.catalog.rules()[index];
        let has_level =
            |level| rule.levels.contains(&level) || (rule.levels.is_empty() && level == Level::Error);
        if !applies_to(rule, source) || !level.is_none_or(has_level) {
            return None;
        }
        let any_of =
            |alternatives: &[Vec<String>]| alternatives.iter().any(|words| holds_in_order(line, words));
        // A row inherits its table's words for clearing, which alone say nothing about this row.
        let is_row = || self.catalog.table_of(rule).is_some();
        let cleared = any_of(&rule.cleared_by) && (any_of(&rule.alternatives) || !is_row());
        if !(cleared || any_of(&rule.alternatives))
            || rule.unless.iter().any(|word| holds(line.as_bytes(), word.as_bytes()))
        {
            return None;
        }
        let mut hit = Hit { rule, cleared, fields: Vec::new() };
        let compile_all =
            || rule.regex.iter().chain(&rule.extract).map(|pattern| compile(pattern).ok()).collect();
        for (position, regex) in self.regexes[index].get_or_init(compile_all).iter().enumerate() {
            let regex = regex.as_ref()?;
            let Some(groups) = regex.captures(line.as_bytes()) else {
                if position == 0 && rule.regex.is_some() && !cleared {
                    return None;
                }
                continue;
            };
            let field = |name: &str| Some((name.to_owned(), line.get(groups.name(name)?.range())?));
            hit.fields.extend(regex.capture_names().flatten().filter_map(field));
        }
        if let Some(row) = hit.field("code").and_then(|code| self.catalog.row(rule, code)) {
            hit.rule = &self.catalog.rules()[row];
        }
        Some(hit)
    }
}
