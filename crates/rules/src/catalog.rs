//! The loaded rules, and ways to look them up.

use std::{
    io::Read,
    sync::{Arc, LazyLock},
};

use flate2::bufread::DeflateDecoder;
use rootrank_facts::Role;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Rule,
    lines::{LineData, Marker, Prefix},
    schema::{fingerprint, row_id},
};

/// Clones share the rules until one of them changes.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    rules: Arc<Vec<Rule>>,
    by_id: Arc<FxHashMap<String, usize>>,
    masks: Vec<Vec<String>>,
    muted: FxHashSet<String>,
    site_files: Vec<String>,
    site_prefixes: Vec<Prefix>,
    site_markers: Vec<Marker>,
}

pub(crate) fn line_data() -> &'static LineData {
    static DATA: LazyLock<LineData> = LazyLock::new(|| {
        postcard::from_bytes(include_bytes!(concat!(env!("OUT_DIR"), "/lines.bin")))
            .expect("the build packed it")
    });
    &DATA
}

/// A row with several `codes` is its table's row for each of them.
fn enter(by_id: &mut FxHashMap<String, usize>, rule: &Rule, index: usize) {
    by_id.insert(rule.id.clone(), index);
    if let Some((table, _)) = rule.id.rsplit_once('.').filter(|(table, _)| table.contains('.')) {
        for code in rule.codes.iter().filter(|_| rule.codes.len() > 1) {
            by_id.entry(row_id(table, code)).or_insert(index);
        }
    }
}

impl Catalog {
    pub fn built_in() -> Self {
        static BUILT_IN: LazyLock<Catalog> = LazyLock::new(|| {
            let deflated = include_bytes!(concat!(env!("OUT_DIR"), "/catalog.bin"));
            let mut packed = vec![0; env!("CATALOG_BYTES").parse().expect("the build script counted them")];
            DeflateDecoder::new(&deflated[..])
                .read_exact(&mut packed)
                .expect("the build script deflated them");
            Catalog::of(postcard::from_bytes(&packed).expect("the build script packed these rules"))
        });
        BUILT_IN.clone()
    }

    pub(crate) fn of(rules: Vec<Rule>) -> Self {
        let mut by_id = FxHashMap::default();
        rules.iter().enumerate().for_each(|(index, rule)| enter(&mut by_id, rule, index));
        let (rules, by_id) = (Arc::new(rules), Arc::new(by_id));
        Self { rules, by_id, ..Self::default() }
    }

    /// A site's come first.
    pub fn prefixes(&self) -> impl Iterator<Item = &Prefix> {
        self.site_prefixes.iter().chain(&line_data().prefixes)
    }

    pub fn markers(&self) -> impl Iterator<Item = &Marker> {
        self.site_markers.iter().chain(&line_data().markers)
    }

    pub(crate) fn add_prefix(&mut self, prefix: Prefix) {
        self.site_prefixes.push(prefix);
    }

    pub(crate) fn add_marker(&mut self, marker: Marker) {
        self.site_markers.push(marker);
    }

    pub(crate) fn add(&mut self, rule: Rule) {
        enter(Arc::make_mut(&mut self.by_id), &rule, self.rules.len());
        Arc::make_mut(&mut self.rules).push(rule);
    }

    /// The rule still matches, so that a report can say what was hidden, but turns harmless.
    pub(crate) fn mute(&mut self, id: &str) {
        let Some(rule) = self.position(id).map(|index| &mut Arc::make_mut(&mut self.rules)[index]) else {
            return;
        };
        rule.cleared_by.clear();
        (rule.setting, rule.role, rule.victim, rule.weak) = (None, Role::Harmless, false, false);
        self.muted.insert(rule.id.clone());
    }

    pub fn is_muted(&self, rule: &Rule) -> bool {
        self.muted.contains(&rule.id)
    }

    pub fn has_mutes(&self) -> bool {
        !self.muted.is_empty()
    }

    pub(crate) fn add_mask(&mut self, keywords: Vec<String>) {
        self.masks.push(keywords);
    }

    pub(crate) fn add_site_file(&mut self, text: &str) {
        self.site_files.push(text.into());
    }

    /// Rows of tables included.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn get(&self, id: &str) -> Option<&Rule> {
        self.position(id).map(|index| &self.rules[index])
    }

    /// A parser may name a row for any code that it reads; the table stands in for those that it lacks.
    pub fn get_or_table(&self, id: &str) -> Option<&Rule> {
        self.get(id).or_else(|| self.get(id.rsplit_once('.')?.0))
    }

    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub(crate) fn row(&self, table: &Rule, code: &str) -> Option<usize> {
        self.position(&row_id(&table.id, code))
    }

    /// The table that a row belongs to.
    pub fn table_of(&self, rule: &Rule) -> Option<&Rule> {
        self.get(rule.id.rsplit_once('.')?.0)
    }

    /// Whether `cause` is known to lead straight to `effect`, or to the table that holds it.
    pub fn leads(&self, cause: &Rule, effect: &Rule) -> bool {
        let table = self.table_of(effect).filter(|&table| self.table_of(cause) != Some(table));
        cause.leads_to.iter().any(|id| *id == effect.id || table.is_some_and(|table| table.id == *id))
    }

    pub(crate) fn masks(&self) -> &[Vec<String>] {
        &self.masks
    }

    /// The text of the site's files that were loaded.
    pub fn site_files(&self) -> &[String] {
        &self.site_files
    }

    /// Names this set of rules, so that a digest can say what made it.
    pub fn fingerprint(&self) -> String {
        let built_in = env!("CATALOG_FINGERPRINT");
        match self.site_files.concat().as_bytes() {
            [] => built_in.into(),
            site => format!("{built_in}+{:016x}", fingerprint(site)),
        }
    }
}
