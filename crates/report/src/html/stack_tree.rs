//! All stacks merged from their outermost frames, so that the fork shows where ranks part ways.

use rootrank_facts::{Arrange, Lang, RankSet, StackClass};

use super::markup::{escape, join, ranks, rest};
use crate::{say, untrusted::shorten, words::pick};

const CLASSES: usize = 24;
/// Only the innermost frames of a deeper stack are merged.
const DEPTH: usize = 64;
/// A longer run of frames shows its inner end, and folds the rest.
const UNFOLDED: usize = 8;

struct Path<'v> {
    class: &'v StackClass,
    /// Function, and source line or else module, outermost first.
    frames: Vec<(&'v str, &'v str)>,
}

pub fn tree(classes: &[StackClass], lang: Lang) -> String {
    if classes.is_empty() {
        return String::new();
    }
    let mut ordered: Vec<_> = classes.iter().collect();
    ordered.arrange_by_key(|class| !class.odd);
    let paths: Vec<_> = ordered.into_iter().take(CLASSES).map(path).collect();
    format!(
        "<p class=\"aside\">{}</p><div class=\"tree\">{}</div>{}",
        pick(
            lang,
            "Outermost frame first. The tree branches where the ranks differ.",
            "由外向内排列，分叉处即各 rank 的分歧点。"
        ),
        branches(paths.iter().collect(), 0, lang),
        rest(classes.len(), CLASSES, lang)
    )
}

fn path(class: &StackClass) -> Path<'_> {
    let module = |index: usize| {
        let place = class.places.get(index).filter(|place| !place.is_empty());
        place.or(class.modules.get(index)).map_or("", String::as_str)
    };
    let frames = class.frames.iter().enumerate().take(DEPTH).rev();
    Path { class, frames: frames.map(|(index, frame)| (frame.as_str(), module(index))).collect() }
}

/// The paths agree on their first `depth` frames.
fn branches(mut paths: Vec<&Path>, depth: usize, lang: Lang) -> String {
    let mut items = String::new();
    while let Some(&first) = paths.first() {
        let (alike, others) =
            paths.iter().partition(|path| path.frames.get(depth) == first.frames.get(depth));
        items += &branch(alike, depth, lang);
        paths = others;
    }
    format!("<ul>{items}</ul>")
}

fn branch(paths: Vec<&Path>, depth: usize, lang: Lang) -> String {
    let frames = &paths[0].frames;
    let is_shared = |at: &usize| paths.iter().all(|path| path.frames.get(*at) == frames.get(*at));
    let end = depth + (depth..frames.len()).take_while(is_shared).count();
    let set = RankSet::from_runs(paths.iter().flat_map(|path| path.class.ranks.runs()));
    let who = ranks(&set, paths.iter().map(|path| path.class.count).sum(), lang);
    let (class, remark) = match paths.iter().all(|path| path.class.odd) {
        true => (" class=\"odd\"", pick(lang, ", unlike the rest", "，与其余不同")),
        false => ("", ""),
    };
    let forks = paths.iter().any(|path| path.frames.len() > end);
    let below = if forks { branches(paths, end, lang) } else { String::new() };
    format!("<li{class}><b>{who}{remark}</b>{}{below}</li>", run(&frames[depth..end], lang))
}

fn run(frames: &[(&str, &str)], lang: Lang) -> String {
    let lines = |frames: &[(&str, &str)]| {
        join(frames, |&(function, module)| {
            let module = if module == function { "" } else { module };
            let [function, module] = [function, module].map(|text| escape(&shorten(text, 120)));
            format!("<samp>{function} <i>{module}</i></samp>")
        })
    };
    match frames.len().saturating_sub(UNFOLDED) {
        0 | 1 => lines(frames),
        count => format!(
            "<details><summary>{}</summary>{}</details>{}",
            say!(lang, "{count} outer frames", "{count} 个外层栈帧"),
            lines(&frames[..count]),
            lines(&frames[count..])
        ),
    }
}
