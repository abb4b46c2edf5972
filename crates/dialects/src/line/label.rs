//! Peels off the labels that launchers, schedulers and containers put before a line, in any nesting.

use std::{cell::RefCell, hash::Hasher};

use rootrank_facts::{Identity, MAX_RANK, Severity};
use rootrank_kernels::shape;
use rootrank_rules::{Confirm, Found, Memo, Prefix, Prefixes, digits, template::Field};
use rustc_hash::{FxHashSet, FxHasher};

use crate::text::{self, key};

/// Who wrote a line, by its prefixes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label<'a> {
    pub outer: Outer<'a>,
    pub host: &'a [u8],
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub likely_rank: Option<u32>,
    pub local_rank: Option<u32>,
    /// A server's front end.
    pub supervises: bool,
}

/// The labels that a launcher shares with its ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outer<'a> {
    container: &'a [u8],
    host: &'a [u8],
    tag: &'a [u8],
    pub task: Option<u32>,
}

fn name(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| crate::text::of(bytes).into_owned())
}

impl Outer<'_> {
    pub fn identity(&self) -> Identity {
        Identity {
            host: name(self.host),
            container: name(self.container),
            task: self.task,
            ..Identity::default()
        }
    }
}

impl Label<'_> {
    /// Taken for every line, so it hashes only what is there.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        let pair = |a: Option<u32>, b: Option<u32>| {
            a.map_or(0, |a| u64::from(a) + 1) << 31 ^ b.map_or(0, |b| u64::from(b) + 1)
        };
        let numbers = key((
            pair(self.pid, self.rank),
            pair(self.likely_rank, self.local_rank),
            pair(self.outer.task, self.supervises.then_some(0)),
        ));
        let with = |hash: u64, (kind, name): (u64, &[u8])| {
            if name.is_empty() {
                return hash;
            }
            let mut hasher = FxHasher::with_seed((hash ^ kind) as usize);
            hasher.write(name);
            hasher.finish()
        };
        [(1, self.host), (2, self.outer.host), (3, self.outer.container), (4, self.outer.tag)]
            .into_iter()
            .fold(numbers, with)
    }

    /// Whether it has no labels but those that a launcher shares with its ranks.
    pub fn is_only_outer(&self) -> bool {
        self.host.is_empty()
            && self.pid.or(self.rank).or(self.likely_rank).or(self.local_rank).is_none()
            && !self.supervises
    }

    pub fn is_empty(&self) -> bool {
        let Outer { container, host, tag, task } = self.outer;
        self.is_only_outer() && task.is_none() && [container, host, tag].iter().all(|name| name.is_empty())
    }

    pub fn identity(&self) -> Identity {
        let Self { pid, rank, likely_rank, local_rank, .. } = *self;
        let outer = self.outer.identity();
        Identity { host: name(self.host).or(outer.host.clone()), pid, rank, likely_rank, local_rank, ..outer }
    }
}

/// The prefixes that a file's lines may have: the catalogue's, and one that was learnt from the file itself.
#[derive(Clone, Copy)]
pub struct Peeler<'p> {
    pub known: &'p Prefixes,
    pub learnt: Option<&'p Prefixes>,
}

/// Many templates come only once, so what is peeled at first sight is not worth remembering.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    First,
    Again,
}

/// The texts of a file that have been confirmed as prefixes.
#[derive(Clone, Default)]
pub struct Confirmed(FxHashSet<u64>);

/// A line without its prefixes.
#[derive(Clone, Copy, Default)]
pub struct Peeled<'a> {
    pub label: Label<'a>,
    /// From a logger's prefix.
    pub level: Option<Severity>,
    /// With its indentation.
    pub body: &'a [u8],
    /// From the first field that tells the writer to the last, as bytes before the end of the line.
    told: Option<(usize, usize)>,
}

impl<'a> Peeled<'a> {
    pub fn new(label: Label<'a>, body: &'a [u8]) -> Self {
        Self { label, body, ..Self::default() }
    }
}

/// All that most console lines are asked: who wrote them, and their shape.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gist {
    /// The label's key.
    pub writer: u64,
    pub shape: u32,
    /// Lines with the same are of the same kind.
    pub kind: u32,
    pub level: Option<Severity>,
    pub body_start: u16,
    pub supervises: bool,
}

impl Gist {
    #[inline(always)]
    pub fn new(line: &[u8], peeled: &Peeled) -> Self {
        let body_start = line.len() - peeled.body.len();
        let writer = if body_start > 0 { peeled.label.key() } else { Label::default().key() };
        let shape = shape::of(peeled.body);
        let level = peeled.level.map_or(0, |level| u32::from(level.level()) + 1);
        let kind = shape::refined(shape, peeled.body).wrapping_add(level);
        Self {
            writer,
            shape,
            kind,
            level: peeled.level,
            body_start: body_start as u16,
            supervises: peeled.label.supervises,
        }
    }
}

impl Peeler<'_> {
    pub fn peel<'a>(&self, line: &'a [u8], confirmed: &mut Confirmed) -> Peeled<'a> {
        self.peel_with(line, Sight::Again, &mut |prefix, (line, rest)| {
            let text = key(line[..line.len() - rest.len()].trim_ascii());
            let confirms = || prefix.confirmed_by.iter().any(|start| rest.starts_with(start.as_bytes()));
            confirmed.0.contains(&text) || (confirms() && confirmed.0.insert(text))
        })
        .0
    }

    /// From the line alone, so on any thread; `None` if that takes the memory of earlier lines. With it comes the part
    /// of the line that tells the writer, unless the value of a number decided where the prefixes end.
    pub fn gist(&self, line: &[u8], sight: Sight) -> (Option<Gist>, Option<(u16, u16)>) {
        let mut needs_memory = false;
        let (peeled, is_refused) = self.peel_with(line, sight, &mut |_, _| {
            needs_memory = true;
            false
        });
        let told = peeled
            .told
            .map_or((0, 0), |(start, end)| ((line.len() - start) as u16, (line.len() - end) as u16));
        ((!needs_memory).then(|| Gist::new(line, &peeled)), (!is_refused).then_some(told))
    }

    fn peel_with<'a>(&self, line: &'a [u8], sight: Sight, confirm: Confirm) -> (Peeled<'a>, bool) {
        thread_local!(static CUTS: RefCell<Memo<Cuts>> = RefCell::default());
        let seed = || key((self.known.key(), self.learnt.map(Prefixes::key)));
        let template = (sight == Sight::Again).then(|| digits::template(line, seed()));
        if let Some(peeled) = template.and_then(|it| CUTS.with_borrow(|known| known.get(it)?.apply(line))) {
            return (peeled, false);
        }
        let (mut peeled, mut learnt) = (Peeled { body: line, ..Peeled::default() }, self.learnt);
        let (mut cuts, mut was_asked) = (template.map(|_| Cuts::default()), false);
        let confirm = &mut |prefix: &Prefix, texts: (&[u8], &[u8])| {
            was_asked = true;
            confirm(prefix, texts)
        };
        for _ in 0..MAX_LAYERS {
            // It ends the commonest prefix, and begins none.
            if matches!(peeled.body, [] | [b'N', b'C', b'C', b'L', b' ', b'I' | b'W', ..]) {
                break;
            }
            let own = learnt.and_then(|learnt| learnt.longest(peeled.body, confirm));
            learnt = learnt.filter(|_| own.is_none());
            let Some(found) = own.or_else(|| self.known.longest(peeled.body, confirm)) else { break };
            if peeled.take(&found).is_none() {
                return (peeled, true);
            }
            cuts = cuts.and_then(|cuts| cuts.with(line, &found));
        }
        if let Some((template, cuts)) =
            template.zip(cuts).filter(|(_, cuts)| cuts.body_start > 0 && !was_asked)
        {
            CUTS.with_borrow_mut(|known| known.set(template, cuts));
        }
        (peeled, false)
    }
}

const MAX_LAYERS: usize = 8;

/// Where the fields of its prefixes stand in every line of one template.
#[derive(Clone, Copy, Default)]
struct Cuts {
    /// Each with its start and its length.
    fields: [(Field, u8, u8); 6],
    count: u8,
    body_start: u8,
    supervises: bool,
}

impl Cuts {
    /// `None` if there is no room.
    fn with(mut self, line: &[u8], found: &Found) -> Option<Self> {
        self.body_start = (line.len() - found.rest.len()).try_into().ok()?;
        self.supervises |= found.prefix.supervises;
        for &(field, value) in found.fields() {
            let start = value.as_ptr().addr() - line.as_ptr().addr();
            *self.fields.get_mut(usize::from(self.count))? = (field, start as u8, value.len() as u8);
            self.count += 1;
        }
        Some(self)
    }

    /// `None` if a number in this line is too large for its field.
    #[inline]
    fn apply<'a>(&self, line: &'a [u8]) -> Option<Peeled<'a>> {
        let mut peeled = Peeled { body: line, ..Peeled::default() };
        for &(field, start, length) in &self.fields[..self.count.into()] {
            peeled.fill(field, line.get(start.into()..)?.get(..length.into())?)?;
        }
        (peeled.label.supervises, peeled.body) = (self.supervises, line.get(self.body_start.into()..)?);
        Some(peeled)
    }
}

impl<'a> Peeled<'a> {
    /// `None`, and no change, if the prefix cannot stand here.
    #[inline(always)]
    fn take(&mut self, found: &Found<'_, 'a>) -> Option<()> {
        let mut next = *self;
        for &(field, value) in found.fields() {
            // A scheduler labels a line before its process does. Only jsrun stacks two numbers, unpadded.
            let may_stack = || next.label.outer.task.is_none() || self.body[0].is_ascii_digit();
            if field == Field::Task && !(self.label.is_only_outer() && may_stack()) {
                return None;
            }
            next.fill(field, value)?;
        }
        next.label.supervises |= found.prefix.supervises;
        *self = Self { body: found.rest, ..next };
        Some(())
    }

    /// `value` lies within the body.
    #[inline(always)]
    fn fill(&mut self, field: Field, value: &'a [u8]) -> Option<()> {
        let number = || Some(text::number(value.trim_ascii_start())?.0);
        let rank = || number().filter(|&rank| rank <= MAX_RANK);
        if field != Field::Level {
            let start = self.body.as_ptr_range().end.addr() - value.as_ptr().addr();
            self.told = Some((self.told.map_or(start, |told| told.0), start - value.len()));
        }
        let label = &mut self.label;
        match field {
            Field::Rank => label.rank = Some(rank()?),
            Field::LocalRank => label.local_rank = Some(rank()?),
            Field::LikelyRank => label.likely_rank = Some(rank()?),
            Field::Pid | Field::WidePid => label.pid = Some(number()?),
            Field::Task => label.outer.task = Some(rank()?),
            Field::Host | Field::FullHost => label.host = value,
            Field::Node => label.outer.host = value,
            Field::Container => label.outer.container = value,
            Field::Tag => label.outer.tag = value,
            Field::Level => self.level = level_of(value[0]),
            _ => {}
        }
        Some(())
    }
}

/// By the first letter of its name.
pub fn level_of(letter: u8) -> Option<Severity> {
    match letter {
        b'D' | b'I' => Some(Severity::Info),
        b'W' => Some(Severity::Warning),
        b'E' | b'C' => Some(Severity::Error),
        b'F' => Some(Severity::Fatal),
        _ => None,
    }
}

/// A rank label behind a prefix that is not known here, such as a site's own or grep's.
pub fn inner_rank(line: &str) -> Option<(u32, &str)> {
    let rest = text::after(line, "[rank")?;
    let tail = rest.trim_start_matches(|c: char| c.is_ascii_digit()).strip_prefix("]:")?;
    Some((text::index(rest)?, tail.strip_prefix(' ').unwrap_or(tail)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: Identity, body: &str) {
        let known = Prefixes::new(rootrank_rules::Catalog::built_in().prefixes());
        let peeled = Peeler { known: &known, learnt: None }.peel(line.as_bytes(), &mut Confirmed::default());
        assert_eq!(
            (peeled.label.identity(), str::from_utf8(peeled.body).unwrap()),
            (expected, body),
            "{line}"
        );
    }

    #[test]
    fn prefixes_stack() {
        let none = Identity::default;
        let on = |host: &str, pid| Identity { host: Some(host.into()), pid, ..none() };
        check(
            " 9: [default1]:[rank5]:   x",
            Identity { task: Some(9), local_rank: Some(1), rank: Some(5), ..none() },
            "  x",
        );
        check("1: 18: x", Identity { task: Some(18), ..none() }, "x");
        check("w-1: [rank3]: x", Identity { rank: Some(3), ..on("w-1", None) }, "x");
        check("[1,2]<stdout>:n1:40:41 [0] NCCL", Identity { task: Some(2), ..on("n1", Some(40)) }, "NCCL");
        check(
            "2026-04-22T21:34:20.1Z stdout F [2026-04-22 21:34:20] n1:40:41 [0] x",
            on("n1", Some(40)),
            "x",
        );
        check("(A pid=7, ip=10.0.0.5) ERROR 04-29 08:20:50 [a.py:6] x", on("10.0.0.5", Some(7)), "x");
        check("(Worker_TP3 pid=7) x", Identity { pid: Some(7), likely_rank: Some(3), ..none() }, "x");
        check("[n1:04412] x", on("n1", Some(4412)), "x");
    }

    #[test]
    fn ordinary_lines_have_no_label() {
        for line in [
            "KeyError: 'a'",
            "mlx5: n1: got",
            "[a.py:12345] x",
            "[rank4000000000]: x",
            "12:30 lunch",
            "[W1225 11:36:37.6 a.cpp:4] x",
        ] {
            check(line, Identity::default(), line);
        }
    }
}
