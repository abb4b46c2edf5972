//! Messages that run over several lines of a console.

use rootrank_facts::Source;

use crate::{Catalog, Rule, matcher::applies_to, validate::SHORTEST_ANCHOR};

/// One list of keywords of a rule that has `within`.
#[derive(Clone, Copy, Debug)]
pub struct Span<'c> {
    pub rule: &'c Rule,
    keywords: &'c [String],
}

impl Catalog {
    pub fn spans(&self) -> Vec<Span<'_>> {
        let rules =
            self.rules().iter().filter(|rule| rule.within.is_some() && applies_to(rule, Source::Console));
        let spans =
            rules.flat_map(|rule| rule.alternatives.iter().map(move |keywords| Span { rule, keywords }));
        spans.filter(|span| span.keywords.len() > 1 && span.opener().len() >= SHORTEST_ANCHOR).collect()
    }
}

impl<'c> Span<'c> {
    /// The keyword that the scan must find.
    pub fn opener(&self) -> &'c str {
        &self.keywords[0]
    }

    /// What is still to be found after this line; nothing, if the line has a keyword of `unless`.
    pub fn after(self, mut line: &str) -> Option<Self> {
        if self.rule.unless.iter().any(|word| line.contains(word.as_str())) {
            return None;
        }
        let mut keywords = self.keywords;
        while let [next, later @ ..] = keywords
            && let Some((_, rest)) = line.split_once(next.as_str())
        {
            (line, keywords) = (rest, later);
        }
        Some(Self { keywords, ..self })
    }

    pub fn is_complete(&self) -> bool {
        self.keywords.is_empty()
    }
}
