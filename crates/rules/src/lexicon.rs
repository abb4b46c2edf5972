//! Sorts any console line into classes, such as an error or a program's closing words, by `lexicon.toml`.

use std::{
    cell::RefCell,
    sync::{LazyLock, OnceLock},
};

use regex_automata::{
    Input,
    hybrid::dfa::{Cache, DFA},
    nfa::thompson,
    util::syntax,
};
use rootrank_facts::Category;

use crate::{
    Digits, Memo,
    catalog::line_data,
    digits,
    lines::Phrase,
    words::{PADDING, Words},
};

/// Words further into a line are part of its data.
const REACH: usize = 400;

/// A set of the lexicon's classes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Classes(u64);

macro_rules! classes {
    ($($constant:ident = $name:literal),+ $(,)?) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms, reason = "it only numbers the constants")]
        enum Bit { $($constant),+ }

        impl Classes {
            $(pub const $constant: Self = Self(1 << Bit::$constant as u32);)+
        }

        const NAMES: &[&str] = &[$($name),+];
    };
}

classes! {
    DEATH = "death",
    FATAL = "fatal",
    ERROR = "error",
    NOTICE = "notice",
    WARNING = "warning",
    INFO = "info",
    NO_ERROR = "no_error",
    NOISE = "noise",
    TEARDOWN = "teardown",
    PEER = "peer",
    CHILD = "child",
    SIGNAL = "signal",
    PASSING = "passing",
    RECOVERY = "recovery",
    ADVISORY = "advisory",
    IGNORED = "ignored",
    WORK = "work",
    IDLE = "idle",
    LOADING = "loading",
    UNEVEN = "uneven",
    CHECKPOINT = "checkpoint",
    RESUME = "resume",
    RETRY = "retry",
    EPILOGUE = "epilogue",
    PROGRAM_END = "program_end",
    SUMMARY = "summary",
    SCRIPT_END = "script_end",
    SHUTDOWN = "shutdown",
    FORECAST = "forecast",
    PHASE = "phase",
    STATUS = "status",
    SHELL = "shell",
    LIBRARY_PATH = "library_path",
}

/// The categories that words may hint at, the most telling first. Their classes follow the named ones.
const HINTS: [Category; 9] = [
    Category::Scheduler,
    Category::DeviceOom,
    Category::HostOom,
    Category::Storage,
    Category::Numeric,
    Category::AppCrash,
    Category::Killed,
    Category::Network,
    Category::Config,
];

impl Classes {
    pub const NONE: Self = Self(0);

    /// Whether the two have a class in common.
    pub fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn hint(self) -> Option<Category> {
        HINTS.get((self.0 >> NAMES.len()).trailing_zeros() as usize).copied()
    }

    fn named(name: &str) -> Option<Self> {
        let mut names = NAMES.iter().copied().chain(HINTS.map(Category::name));
        names.position(|known| known == name).map(|bit| Self(1 << bit))
    }

    pub fn of(line: &[u8]) -> Self {
        Self::of_template(line).0
    }

    /// Also says whether the same holds whatever the line's digits.
    pub fn of_template(line: &[u8]) -> (Self, bool) {
        thread_local!(static SORTER: RefCell<Sorter> = RefCell::default());
        SORTER.with_borrow_mut(|sorter| sorter.sort(line[..line.len().min(REACH)].trim_ascii()))
    }
}

/// These two only qualify an end, which stands before them in the lexicon. Their words are on most lines.
const QUALIFIERS: Classes = Classes(Classes::FORECAST.0 | Classes::PHASE.0);
const ENDS: Classes = Classes(Classes::PROGRAM_END.0 | Classes::SUMMARY.0 | Classes::SCRIPT_END.0);

/// What holds for all lines that differ only in their digits.
#[derive(Clone, Copy, Default)]
struct Template {
    classes: Classes,
    /// The phrases that match with some digits, and so must be tried on each line.
    open: [u16; 3],
    count: u8,
}

/// A thread's own part.
#[derive(Default)]
struct Sorter {
    templates: Memo<Template>,
    /// For each phrase, as much of its automata as was needed.
    caches: Vec<[Option<Box<Cache>>; 2]>,
}

impl Sorter {
    fn sort(&mut self, line: &[u8]) -> (Classes, bool) {
        let key = digits::template(line, 0);
        let (classes, is_general) = match self.templates.get(key).copied() {
            Some(known) if known.count == 0 => (known.classes, true),
            known => {
                let mut padded = [0; REACH + PADDING];
                padded[..line.len()].copy_from_slice(line);
                padded[..line.len()].make_ascii_lowercase();
                let padded = &padded[..line.len() + PADDING];
                let (general, open) = match &known {
                    Some(known) => (known.classes, known.open[..known.count.into()].to_vec()),
                    None => self.learn(key, line, padded),
                };
                let phrases = open.iter().map(|&index| usize::from(index));
                let matching = phrases.filter(|&index| self.matches(index, Digits::Matter, line, padded));
                (matching.fold(general, |all, index| all | LEXICON.phrases[index].1), open.is_empty())
            }
        };
        (if classes.has(ENDS) { classes } else { Classes(classes.0 & !QUALIFIERS.0) }, is_general)
    }

    /// Only the phrases whose keywords are in the line are tried, or even compiled.
    fn learn(&mut self, key: u64, line: &[u8], padded: &[u8]) -> (Classes, Vec<u16>) {
        let lexicon = &*LEXICON;
        let mut found = [[0; MAX_BRANCHES / 64], lexicon.needs_one];
        lexicon.keywords.find(padded, |set| {
            found[usize::from(set % 2)][usize::from(set / 128)] |= 1 << (set / 2 % 64);
        });
        let (mut classes, mut possible, mut last, mut open) =
            (Classes::NONE, Classes::NONE, None, Vec::new());
        for (at, owners) in lexicon.owners.chunks(64).enumerate() {
            let mut bits = found[0][at] & found[1][at];
            while bits != 0 {
                let index = owners[bits.trailing_zeros() as usize];
                let (phrase, class, _) = lexicon.phrases[index];
                bits &= bits - 1;
                let is_moot =
                    classes.has(class) || (class.has(QUALIFIERS) && !(classes | possible).has(ENDS));
                if last.replace(index) == Some(index) || is_moot {
                    continue;
                }
                match (self.matches(index, Digits::Ignored, line, padded), &phrase.with_any_digits) {
                    (false, _) => {}
                    (true, None) => classes = classes | class,
                    (true, Some(_)) => {
                        possible = possible | class;
                        open.push(index as u16);
                    }
                }
            }
        }
        open.retain(|&index| !classes.has(lexicon.phrases[usize::from(index)].1));
        let mut template = Template { classes, count: open.len() as u8, ..Template::default() };
        if let Some(room) = template.open.get_mut(..open.len()) {
            room.copy_from_slice(&open);
            self.templates.set(key, template);
        }
        (classes, open)
    }

    fn matches(&mut self, index: usize, digits: Digits, line: &[u8], padded: &[u8]) -> bool {
        let (phrase, _, automata) = &LEXICON.phrases[index];
        let pattern = phrase.with_any_digits.as_ref().filter(|_| digits == Digits::Ignored);
        let automaton =
            automata[digits as usize].get_or_init(|| compile(pattern.unwrap_or(&phrase.pattern)).into());
        if self.caches.is_empty() {
            self.caches.resize_with(LEXICON.phrases.len(), Default::default);
        }
        let cache =
            self.caches[index][digits as usize].get_or_insert_with(|| automaton.create_cache().into());
        let input = Input::new(if phrase.keeps_case { line } else { &padded[..line.len()] }).earliest(true);
        automaton.try_search_fwd(cache, &input).expect("it is not set to give up").is_some()
    }
}

/// A whole regex would also build a prefilter and a reverse search, at four times the cost.
fn compile(pattern: &str) -> DFA {
    DFA::builder()
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .thompson(thompson::Config::new().utf8(false).which_captures(thompson::WhichCaptures::None))
        .configure(DFA::config().cache_capacity(1 << 18).skip_cache_capacity_check(true))
        .build(pattern)
        .expect("the build checked it")
}

impl std::ops::BitOr for Classes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

const MAX_BRANCHES: usize = 1024;

/// Of a phrase, for each of [`Digits`]. They are compiled when first needed.
type Automata = [OnceLock<Box<DFA>>; 2];

struct Lexicon {
    phrases: Vec<(&'static Phrase, Classes, Automata)>,
    /// The owner of a keyword is twice its branch, plus one if it is of the second set.
    keywords: Words,
    /// The phrase of each branch.
    owners: Vec<usize>,
    /// A bit for each branch with no second set.
    needs_one: [u64; MAX_BRANCHES / 64],
}

static LEXICON: LazyLock<Lexicon> = LazyLock::new(|| {
    let all = &line_data().phrases;
    let class = |phrase: &Phrase| Classes::named(&phrase.class).expect("a class that the code knows");
    let branches =
        all.iter().enumerate().flat_map(|(at, phrase)| phrase.branches.iter().map(move |sets| (at, sets)));
    let (owners, branches): (Vec<_>, Vec<_>) = branches.unzip();
    let mut needs_one = [0; MAX_BRANCHES / 64];
    for (at, sets) in branches.iter().enumerate() {
        needs_one[at / 64] |= u64::from(sets[1].is_empty()) << (at % 64);
    }
    let sets = (0..).zip(branches.into_iter().flatten());
    let keywords = sets.flat_map(|(at, set)| set.iter().map(move |word| (at, &word[..])));
    Lexicon {
        phrases: all.iter().map(|phrase| (phrase, class(phrase), Default::default())).collect(),
        keywords: Words::new(keywords),
        owners,
        needs_one,
    }
});

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Deserialize)]
    struct Class {
        name: String,
        samples: Vec<String>,
        #[serde(default)]
        counter_samples: Vec<String>,
    }

    #[derive(serde::Deserialize)]
    struct File {
        class: Vec<Class>,
    }

    #[test]
    fn each_class_has_its_samples_and_not_its_counter_samples() {
        let mut wrong = Vec::new();
        for class in toml::from_str::<File>(include_str!("../lexicon.toml")).unwrap().class {
            assert!(!class.samples.is_empty(), "{} has no sample", class.name);
            let has = |line: &&String| Classes::of(line.as_bytes()).has(Classes::named(&class.name).unwrap());
            let missed = class.samples.iter().filter(|line| !has(line));
            let lines = missed.chain(class.counter_samples.iter().filter(has));
            wrong.extend(lines.map(|line| format!("{}: {line}", class.name)));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    /// They are compiled only when a line needs them, and the build makes those that take any digit.
    #[test]
    fn every_pattern_compiles_and_takes_no_empty_line() {
        let phrases = &line_data().phrases;
        for pattern in phrases.iter().flat_map(|it| it.with_any_digits.iter().chain([&it.pattern])) {
            let automaton = compile(pattern);
            let found = automaton.try_search_fwd(&mut automaton.create_cache(), &Input::new(""));
            assert_eq!(found, Ok(None), "{pattern}");
        }
    }

    #[test]
    fn an_earlier_line_with_other_digits_changes_nothing() {
        let samples = toml::from_str::<File>(include_str!("../lexicon.toml")).unwrap().class;
        let (mut sorter, mut told_apart) = (Sorter::default(), 0);
        for line in samples.iter().flat_map(|class| class.samples.iter().chain(&class.counter_samples)) {
            let line = &line.as_bytes()[..line.len().min(REACH)];
            let with = |digit| line.iter().map(|&it| if it.is_ascii_digit() { digit } else { it }).collect();
            let found = [with(b'0'), with(b'9'), line.to_vec()].map(|line: Vec<u8>| {
                assert_eq!(sorter.sort(&line), Sorter::default().sort(&line), "{}", line.escape_ascii());
                sorter.sort(&line).0
            });
            told_apart += usize::from(found[0] != found[1]);
        }
        assert!(told_apart > 0);
    }
}
