//! Packs the rule files and the lexicon, so that starting the program parses no TOML.

use std::{env, error::Error, fs, io::Write, path::Path, path::PathBuf};

use flate2::{Compression, write::DeflateEncoder};
use regex_syntax::hir::{Class as Set, ClassBytes, ClassBytesRange, Hir, HirKind};

#[allow(dead_code, reason = "the build needs only the parsing half")]
#[path = "src/lines.rs"]
mod lines;
#[allow(dead_code, reason = "the build needs only the parsing half")]
#[path = "src/schema.rs"]
mod schema;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(serde::Deserialize)]
struct Lexicon {
    class: Vec<Class>,
}

#[derive(serde::Deserialize)]
struct Class {
    name: String,
    patterns: Vec<String>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=catalog");
    println!("cargo::rerun-if-changed=lexicon.toml");
    let mut files = Vec::new();
    list(Path::new("catalog"), &mut files)?;
    files.sort();
    let (mut rules, mut data) = (Vec::new(), lines::LineData::default());
    for file in files {
        let parsed: schema::RuleFile = toml::from_str(&fs::read_to_string(&file)?)
            .map_err(|error| format!("{}: {error}", file.display()))?;
        rules.extend(parsed.rule.into_iter().flat_map(schema::Rule::with_rows));
        data.prefixes.extend(parsed.prefix);
        data.markers.extend(parsed.marker);
    }
    for class in toml::from_str::<Lexicon>(&fs::read_to_string("lexicon.toml")?)?.class {
        for pattern in class.patterns {
            data.phrases.push(phrase(&class.name, pattern)?);
        }
    }
    let vague = data.phrases.iter().filter(|phrase| phrase.branches.iter().any(|sets| sets[0].is_empty()));
    for phrase in vague {
        println!("cargo::error=lexicon.toml: `{}` needs three bytes that every match holds", phrase.pattern);
    }
    let (rules, data) = (postcard::to_stdvec(&rules)?, postcard::to_stdvec(&data)?);
    println!(
        "cargo::rustc-env=CATALOG_FINGERPRINT={:016x}",
        schema::fingerprint(&[&rules[..], &data].concat())
    );
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("lines.bin"), data)?;
    // They are mostly prose, and a tenth of the program's file unless they are deflated.
    let mut deflated =
        DeflateEncoder::new(fs::File::create(out.join("catalog.bin"))?, Compression::default());
    deflated.write_all(&rules)?;
    deflated.finish()?;
    println!("cargo::rustc-env=CATALOG_BYTES={}", rules.len());
    Ok(())
}

fn list(folder: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            list(&path, files)?;
        } else if path.extension().is_some_and(|extension| extension == "toml") {
            files.push(path);
        }
    }
    Ok(())
}

fn phrase(class: &str, pattern: String) -> Result<lines::Phrase> {
    let hir = regex_syntax::ParserBuilder::new().unicode(false).utf8(false).build().parse(&pattern)?;
    let branches = match hir.kind() {
        HirKind::Alternation(branches) => branches.iter().map(best_two).collect(),
        _ => vec![best_two(&hir)],
    };
    let keeps_case =
        pattern.as_bytes().windows(2).any(|pair| pair[0] != b'\\' && pair[1].is_ascii_uppercase())
            || pattern.starts_with(|c: char| c.is_ascii_uppercase());
    Ok(lines::Phrase {
        class: class.into(),
        pattern,
        branches,
        keeps_case,
        with_any_digits: tells_digits_apart(&hir).then(|| with_any_digits(&hir).to_string()),
    })
}

fn best_two(hir: &Hir) -> [Vec<Vec<u8>>; 2] {
    let parts = if let HirKind::Concat(parts) = hir.kind() { &parts[..] } else { std::slice::from_ref(hir) };
    let mut sets: Vec<_> = parts.iter().map(keywords).filter(|set| shortest(set) >= 3).collect();
    sets.sort_by_key(|set| selectivity(set));
    [sets.pop(), sets.pop()].map(|set| {
        let mut set = set.unwrap_or_default();
        set.iter_mut().for_each(|keyword| keyword.make_ascii_lowercase());
        set.sort();
        set.dedup();
        set
    })
}

fn tells_digits_apart(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.iter().any(u8::is_ascii_digit),
        HirKind::Class(Set::Bytes(class)) => {
            let has = |digit: &u8| class.iter().any(|range| (range.start()..=range.end()).contains(digit));
            !matches!((b'0'..=b'9').filter(has).count(), 0 | 10)
        }
        HirKind::Class(_) => true,
        kind => kind.subs().iter().any(tells_digits_apart),
    }
}

fn with_any_digits(hir: &Hir) -> Hir {
    let digits = || ClassBytes::new([ClassBytesRange::new(b'0', b'9')]);
    let parts = || hir.kind().subs().iter().map(with_any_digits).collect();
    match hir.kind() {
        _ if !tells_digits_apart(hir) => hir.clone(),
        HirKind::Literal(literal) => {
            let any = |&byte: &u8| {
                if byte.is_ascii_digit() { Hir::class(Set::Bytes(digits())) } else { Hir::literal([byte]) }
            };
            Hir::concat(literal.0.iter().map(any).collect())
        }
        HirKind::Class(_) => Hir::alternation(vec![hir.clone(), Hir::class(Set::Bytes(digits()))]),
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(with_any_digits(&repetition.sub))),
        HirKind::Alternation(_) => Hir::alternation(parts()),
        _ => Hir::concat(parts()),
    }
}

fn selectivity(keywords: &[Vec<u8>]) -> (usize, usize) {
    (shortest(keywords).min(6), usize::MAX - keywords.len())
}

fn shortest(keywords: &[Vec<u8>]) -> usize {
    keywords.iter().map(Vec::len).min().unwrap_or(0)
}

/// Literals of which every match holds one; none if there are no such.
fn keywords(hir: &Hir) -> Vec<Vec<u8>> {
    match hir.kind() {
        // Lines that differ only in digits must meet the same patterns.
        HirKind::Literal(literal) => literal
            .0
            .split(u8::is_ascii_digit)
            .max_by_key(|part| part.len())
            .map(<[u8]>::to_vec)
            .into_iter()
            .collect(),
        HirKind::Capture(group) => keywords(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => keywords(&repetition.sub),
        HirKind::Concat(parts) => {
            parts.iter().map(keywords).max_by_key(|set| selectivity(set)).unwrap_or_default()
        }
        HirKind::Alternation(branches) => {
            let all: Vec<_> = branches.iter().map(keywords).collect();
            if all.iter().any(Vec::is_empty) { Vec::new() } else { all.concat() }
        }
        _ => Vec::new(),
    }
}
