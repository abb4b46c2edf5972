//! A node's cleaned files repeat each other, and its digest repeats them all. Each line counts once.

use rootrank_facts::{Arrange, Digest, Join, Says};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kind, joins, node_of, restarts};

/// `digested` lists the folders whose digest was read.
pub fn settle(digest: &mut Digest, digested: &[String]) {
    if digested.is_empty() && digest.logs.iter().all(|log| Kind::of(&log.path).is_none()) {
        return;
    }
    let digested: FxHashSet<_> = digested.iter().map(String::as_str).collect();
    let is_replaced = |path: &str| Kind::of(path).is_some() && digested.contains(node_of(path).0);
    digest.logs.retain(|log| !is_replaced(&log.path));
    digest.skipped.retain(|skip| !is_replaced(&skip.file));

    let mut cleaned: Vec<_> =
        digest.logs.iter_mut().filter_map(|log| Some((Kind::of(&log.path)?, log))).collect();
    cleaned.arrange_by_key(|(kind, _)| *kind);
    let mut quoted = FxHashMap::<_, FxHashSet<_>>::default();
    for (kind, log) in cleaned {
        let known = quoted.entry(log.folder.clone()).or_default();
        let is_repeat = |text: &String, says: &Says| {
            let is_identity = matches!(says, Says::Joined(_) | Says::Setting(_));
            !matches!(kind, Kind::Lines(_)) && !is_identity && known.contains(&(text.clone(), name(says)))
        };
        for stream in &mut log.streams {
            stream.facts.retain(|fact| !is_repeat(&fact.text, &fact.says));
        }
        if matches!(kind, Kind::Events | Kind::Analysis) {
            log.streams.retain(|stream| !stream.facts.is_empty());
        }
        let facts = log.streams.iter().flat_map(|stream| &stream.facts).filter(|fact| !fact.text.is_empty());
        known.extend(facts.map(|fact| (fact.text.clone(), name(&fact.says))));
    }
    drop_repeated_joins(digest);
    restarts::separate(digest);
}

/// A process that joined one group in two files would look as if it had been restarted.
fn drop_repeated_joins(digest: &mut Digest) {
    let mut in_lines = FxHashMap::<_, Vec<Join>>::default();
    for log in &digest.logs {
        let Some(Kind::Lines(pid)) = Kind::of(&log.path) else { continue };
        in_lines
            .entry((log.folder.clone(), Some(pid)))
            .or_default()
            .extend(log.streams.iter().flat_map(joins).cloned());
    }
    let is_same = |a: &Join, b: &Join| {
        let agrees = |a: &Option<String>, b: &Option<String>| a.is_some() && a == b;
        (a.member, a.size) == (b.member, b.size)
            && (agrees(&a.group.id, &b.group.id) || agrees(&a.group.name, &b.group.name))
    };
    for log in digest.logs.iter_mut().filter(|log| Kind::of(&log.path) == Some(Kind::Processes)) {
        for stream in &mut log.streams {
            let Some(known) = in_lines.get(&(log.folder.clone(), stream.who.pid)) else { continue };
            stream.facts.retain(|fact| {
                !matches!(&fact.says, Says::Joined(join) if known.iter().any(|other| is_same(join, other)))
            });
        }
    }
}

/// One line may be both a wait and a fault.
fn name(says: &Says) -> std::mem::Discriminant<Says> {
    std::mem::discriminant(says)
}
