//! What this thread has learnt of console lines. Most differ from an earlier one only in digits, and then cost a hash.
//!
//! An entry is a function of its key, so no result depends on what happens to be here.

use std::{cell::RefCell, ops::Range};

use rootrank_facts::Severity;
use rootrank_kernels::shape;
use rootrank_rules::{Classes, Digits, Matcher, Memo, digits};

use crate::{
    line::{
        kind::Kind,
        label::{Gist, Peeler, Sight},
    },
    text::{key, pointers},
};

/// Sets the templates of parts apart from those of whole lines, which are known to be no library's or kernel's.
const PART: u64 = 2;

/// A line's gist, unless that takes the memory of earlier lines; and the range of the anchors that were added for it.
pub type Read = (Option<Gist>, Range<u32>);

/// What holds for every line of one template.
#[derive(Clone, Copy, Default)]
struct Template {
    gist: Option<Gist>,
    /// The hash of its prefixes' template.
    prefix: u64,
    /// Where the prefixes say who wrote it.
    writer: (u16, u16),
    /// `None` if they depend on the line's digits.
    anchors: Option<FewAnchors>,
}

impl Template {
    /// `None` if its prefixes say nothing of the writer.
    #[inline(always)]
    fn writer_key(&self, line: &[u8]) -> Option<u64> {
        let (start, end) = self.writer;
        (start < end).then(|| key((self.prefix, line.get(start.into()..end.into()))))
    }
}

#[derive(Clone, Copy, Default)]
struct FewAnchors {
    ids: [u16; 8],
    count: u8,
}

impl FewAnchors {
    fn new(all: &[u32]) -> Option<Self> {
        let mut few = Self { count: all.len().try_into().ok()?, ..Self::default() };
        for (place, &id) in few.ids.get_mut(..all.len())?.iter_mut().zip(all) {
            *place = id.try_into().ok()?;
        }
        Some(few)
    }

    #[inline(always)]
    fn append_to(&self, all: &mut Vec<u32>) {
        if self.count > 0 {
            all.extend(self.ids[..self.count.into()].iter().map(|&id| u32::from(id)));
        }
    }
}

#[derive(Default)]
struct Learnt {
    templates: Memo<Template>,
    /// The key of a label, for a template of prefixes and the bytes in it that tell the writer.
    writers: Memo<u64>,
    /// To copy lines to.
    folded: Vec<u8>,
    blanked: Vec<u8>,
}

/// For the lines of one layout.
pub struct Recall<'r, 'c> {
    matcher: &'r Matcher<'c>,
    peeler: Peeler<'r>,
    seed: u64,
    learnt: &'r mut Learnt,
}

/// Calls with the same `seed` have the same rules and prefixes.
pub fn with<T>(matcher: &Matcher, peeler: Peeler, seed: u64, work: impl FnOnce(&mut Recall) -> T) -> T {
    thread_local!(static LEARNT: RefCell<Learnt> = RefCell::default());
    LEARNT.with_borrow_mut(|learnt| work(&mut Recall { matcher, peeler, seed, learnt }))
}

impl Recall<'_, '_> {
    /// That of a whole line, which `continues` after a carriage return.
    #[inline(always)]
    pub fn template(&self, line: &[u8], continues: bool) -> u64 {
        digits::template(line, self.seed.wrapping_add(continues.into()))
    }

    #[inline(always)]
    pub fn known(&mut self, line: &[u8], template: u64, anchors: &mut Vec<u32>) -> Option<Read> {
        let Learnt { templates, writers, folded, .. } = &mut *self.learnt;
        let (known, before) = (templates.get(template)?, anchors.len());
        match &known.anchors {
            Some(few) => few.append_to(anchors),
            None => _ = self.matcher.find_promising(line, folded, anchors),
        }
        let gist = match (known.gist, known.writer_key(line)) {
            (Some(gist), Some(key)) => match writers.get(key) {
                Some(&writer) => Some(Gist { writer, ..gist }),
                None => meet_writer(line, key, self.peeler, writers),
            },
            (gist, _) => gist,
        };
        Some((gist, before as u32..anchors.len() as u32))
    }

    /// For a whole line whose template is not known, or with no template for a part of a line.
    #[inline(never)]
    pub fn read(&mut self, line: &[u8], template: Option<u64>, anchors: &mut Vec<u32>) -> Read {
        let template = template.unwrap_or_else(|| digits::template(line, self.seed.wrapping_add(PART)));
        let is_new = self.learnt.templates.get(template).is_none();
        let known = is_new.then(|| self.without_pointers(line, anchors)).flatten().unwrap_or(template);
        self.known(line, known, anchors).unwrap_or_else(|| self.learn(line, template, anchors))
    }

    /// The template that the line has with its addresses blanked, learnt by now, if that says the same of it.
    fn without_pointers(&mut self, line: &[u8], anchors: &mut Vec<u32>) -> Option<u64> {
        // A site's rule may name an address.
        self.matcher.catalog().site_files().is_empty().then_some(())?;
        let first = pointers::blank(line, &mut self.learnt.blanked)?;
        let template = digits::template(&self.learnt.blanked, self.seed.wrapping_add(PART));
        if self.learnt.templates.get(template).is_none() {
            let (blanked, before) = (self.learnt.blanked.clone(), anchors.len());
            self.learn(&blanked, template, anchors);
            anchors.truncate(before);
        }
        let body_start = usize::from(self.learnt.templates.get(template)?.gist?.body_start);
        (first >= body_start + shape::ignores_from(line.len() - body_start)?).then_some(template)
    }

    #[inline(never)]
    fn learn(&mut self, line: &[u8], template: u64, anchors: &mut Vec<u32>) -> Read {
        let before = anchors.len();
        let role = self.matcher.find_promising(line, &mut self.learnt.folded, anchors);
        let (gist, told) = self.peeler.gist(line, Sight::First);
        if let Some(writer) = told {
            let prefix = digits::template(&line[..gist.map_or(0, |gist| gist.body_start.into())], self.seed);
            let anchors = FewAnchors::new(&anchors[before..]).filter(|_| role == Digits::Ignored);
            let known = Template { gist, prefix, writer, anchors };
            self.learnt.templates.set(template, known);
            if let Some((gist, key)) = gist.zip(known.writer_key(line)) {
                self.learnt.writers.set(key, gist.writer);
            }
        }
        (gist, before as u32..anchors.len() as u32)
    }
}

#[inline(never)]
fn meet_writer(line: &[u8], key: u64, peeler: Peeler, writers: &mut Memo<u64>) -> Option<Gist> {
    let (gist, told) = peeler.gist(line, Sight::Again);
    if let Some(gist) = gist.filter(|_| told.is_some()) {
        writers.set(key, gist.writer);
    }
    gist
}

/// That of a line without its prefixes.
pub fn kind(body: &[u8], level: Option<Severity>) -> Kind {
    // `None` for a template whose classes depend on its digits. Its kinds are then kept by their classes.
    thread_local!(static KINDS: RefCell<Memo<Option<Kind>>> = RefCell::default());
    let template = digits::template(body, level.map_or(0, |level| u64::from(level.level()) + 1));
    let with_classes = || key((template, Classes::of(body)));
    KINDS.with_borrow_mut(|kinds| {
        let known = kinds.get(template).and_then(|kind| kind.or_else(|| *kinds.get(with_classes())?));
        known.unwrap_or_else(|| {
            let (kind, is_general) = Kind::of(body, level);
            kinds.set(template, is_general.then_some(kind));
            if !is_general {
                kinds.set(with_classes(), Some(kind));
            }
            kind
        })
    })
}

#[cfg(test)]
mod tests {
    use rootrank_rules::{Catalog, Prefixes};

    use super::*;

    #[test]
    fn a_line_is_read_as_if_it_were_the_first() {
        let catalog = Catalog::built_in();
        let (matcher, known) = (Matcher::new(&catalog, &[]), Prefixes::new(catalog.prefixes()));
        let peeler = Peeler { known: &known, learnt: None };
        let examples = catalog.rules().iter().filter_map(|rule| Some(rule.example.as_ref()?.text.as_str()));
        let (mut random, mut found) = (fastrand::Rng::with_seed(1), 0);
        for example in examples.flat_map(str::lines) {
            let prefix = ["", "[rank10]: ", "12: n01:400:401 [0] ", "[rank4000000]: "][random.usize(..4)];
            let line = format!("{prefix}{example} at 0x7f00af44b8c2");
            for round in 0..3 {
                let mut line = line.clone().into_bytes();
                line.iter_mut()
                    .filter(|byte| round < 2 && byte.is_ascii_digit())
                    .for_each(|it| *it = random.u8(b'0'..=b'9'));
                line.splice(line.len() - 14.., format!("0x7f{:010x}", random.u64(..1 << 40)).bytes());
                let (mut recalled, mut searched) = (Vec::new(), Vec::new());
                let (gist, _) = with(&matcher, peeler, 1, |recall| recall.read(&line, None, &mut recalled));
                matcher.find_promising(&line, &mut Vec::new(), &mut searched);
                let peeled = peeler.gist(&line, Sight::First).0;
                assert_eq!((gist, &recalled), (peeled, &searched), "{}", line.escape_ascii());
                found += usize::from(!recalled.is_empty());
            }
        }
        assert!(found > 1000);
    }
}
