//! What ascend-fd wants to know of a log beyond its facts.

pub use rootrank_dialects::base_name;
use rootrank_facts::{Log, Source};

use crate::files::LARGEST;

/// A card writes a log for each process of the host that uses it.
pub fn is_of_card(log: &Log) -> bool {
    log.source == Source::Library && base_name(&log.path).starts_with("device-")
}

/// The text of a log, for the few fields that ascend-fd wants and no fact holds. It may lie in an archive.
pub fn text_of(log: &Log) -> String {
    let outer =
        log.path.split('!').next().filter(|_| !std::path::Path::new(&log.path).exists()).unwrap_or(&log.path);
    let mut text = String::new();
    for input in rootrank_ingest::discover(&[outer.into()]).0 {
        input.read(&Default::default(), &mut |content| {
            if content.name() == log.path {
                text =
                    String::from_utf8_lossy(&content.read_to_end(LARGEST).unwrap_or_default()).into_owned();
            }
        });
    }
    text
}
