//! Finds the rules that a user asks about.

use rootrank_facts::{Arrange, Source};

use crate::{Catalog, Matcher, Reading, Rule};

/// A number is a code only after a word that holds one of these, and perhaps after `FILLERS`.
const CODE_LABELS: [&str; 12] =
    ["code", "err", "ret", "result", "status", "event", "fault", "fail", "alarm", "xid", "码", "错误"];
const FILLERS: [&str; 7] = ["is", "was", "with", "id", "no", "number", "value"];

/// A name without what people spell differently: case, spaces, punctuation and `0x`.
fn key(name: &str) -> String {
    let name = name.trim().to_lowercase();
    name.strip_prefix("0x").unwrap_or(&name).replace(|c: char| !c.is_alphanumeric(), "")
}

/// `port` is in `hccl.port-in-use`, and not in `reported`.
fn begins_a_word(word: &str, text: &str) -> bool {
    text.match_indices(word)
        .any(|(at, _)| !word.is_ascii() || !text[..at].ends_with(|c: char| c.is_ascii_alphabetic()))
}

impl Catalog {
    /// The rules that an id, an alias, a code or a log line stands for.
    pub fn look_up(&self, query: &str) -> Vec<&Rule> {
        self.readings(query).into_iter().map(|reading| reading.rule).collect()
    }

    /// The same, with how each reads a number. Where the query is no number, the names are empty.
    pub fn readings(&self, query: &str) -> Vec<Reading<'_>> {
        let query = query.trim();
        let plain = |found: Vec<usize>| -> Vec<_> {
            found
                .into_iter()
                .map(|index| Reading { name: String::new(), rule: &self.rules()[index] })
                .collect()
        };
        let ways: [&dyn Fn() -> Vec<_>; 6] = [
            // A name's key has no minus sign.
            &|| {
                if query.starts_with('-') || query.contains(" -") {
                    Vec::new()
                } else {
                    plain(self.named(query))
                }
            },
            &|| self.readings_of_bare(query),
            &|| plain(self.matching(query)),
            &|| plain(self.coded(query)),
            &|| self.readings_of_labelled(query),
            &|| plain(self.numbered(query)),
        ];
        let mut found = ways.iter().map(|way| way()).find(|found| !found.is_empty()).unwrap_or_default();
        let mut seen = rustc_hash::FxHashSet::default();
        found.retain(|reading| seen.insert(&reading.rule.id));
        found
    }

    /// The rules that have all these words in their id, names, title or keywords.
    pub fn search(&self, words: &str) -> Vec<&Rule> {
        let words = words.to_lowercase();
        let has_all = |rule: &&Rule| {
            let names = [&rule.id, &rule.title.en, &rule.title.zh]
                .into_iter()
                .chain(&rule.aliases)
                .chain(&rule.codes);
            let names = names.chain(rule.setting.iter().map(|setting| &setting.name));
            let texts: Vec<_> =
                names.chain(rule.alternatives.iter().flatten()).map(|text| text.to_lowercase()).collect();
            words.split_whitespace().all(|word| texts.iter().any(|text| begins_a_word(word, text)))
        };
        self.rules().iter().filter(has_all).collect()
    }

    fn positions(&self, is_wanted: impl Fn(&Rule) -> bool) -> Vec<usize> {
        (0..self.rules().len()).filter(|&index| is_wanted(&self.rules()[index])).collect()
    }

    fn named(&self, query: &str) -> Vec<usize> {
        if let Some(index) = self.position(query.trim()) {
            return vec![index];
        }
        let wanted = key(query);
        self.positions(|rule| {
            // `Xid 79` is the end of `nvidia.xid.79`.
            let row = self.table_of(rule).and_then(|_| rule.id.split_once('.')).map(|(_, rest)| rest);
            let names = [&rule.id].into_iter().chain(&rule.aliases).chain(&rule.codes);
            let names = names.chain(rule.setting.iter().map(|setting| &setting.name));
            !wanted.is_empty() && names.map(String::as_str).chain(row).any(|name| key(name) == wanted)
        })
    }

    /// A pasted line does not say which kind of log it is from.
    fn matching(&self, query: &str) -> Vec<usize> {
        let matcher = Matcher::new(self, &[]);
        let mut found = Vec::new();
        for line in query.lines() {
            let hits = Source::ALL.iter().flat_map(|&source| matcher.match_line(line, source));
            found.extend(hits.filter_map(|hit| self.position(&hit.rule.id)));
        }
        found.arrange_by_key(|&index| self.rules()[index].role);
        found
    }

    /// Codes within other words, as in `error code is 507015` or a code that ascend-fd made up on the spot.
    fn coded(&self, query: &str) -> Vec<usize> {
        let query = query.to_lowercase();
        let is_code = |word: &&str| word.len() > 4 && word.contains(|c: char| c.is_ascii_digit());
        let is_in_place = |word: &&str| {
            let before = &query[..word.as_ptr().addr() - query.as_ptr().addr()];
            let mut words = before.rsplit(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty());
            let label = words.find(|it| !FILLERS.contains(it));
            let is_number = word.starts_with("0x") || word.bytes().all(|byte| byte.is_ascii_digit());
            !is_number || label.is_some_and(|it| CODE_LABELS.iter().any(|label| it.contains(label)))
        };
        let words = query.split(|c: char| !c.is_ascii_alphanumeric());
        let codes: rustc_hash::FxHashSet<_> = words.filter(is_code).filter(is_in_place).map(key).collect();
        self.positions(|rule| rule.codes.iter().chain(&rule.aliases).any(|code| codes.contains(&key(code))))
    }

    /// A short code, which several tables may have.
    fn numbered(&self, query: &str) -> Vec<usize> {
        let code = query.trim();
        let rows: Vec<_> = self.rules().iter().filter_map(|table| self.row(table, code)).collect();
        // `EZ1007` has no row, but its form shows its family.
        let digits = code.bytes().filter(u8::is_ascii_digit).count();
        if rows.is_empty()
            && digits > 3
            && digits < code.len()
            && code.bytes().all(|it| it.is_ascii_alphanumeric())
        {
            return self.positions(|table| table.takes_code(code) == Some(true));
        }
        rows
    }
}
