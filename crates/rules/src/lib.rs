//! Fault signatures, setting checks and causal edges as data, and the matcher over them.
//! It knows nothing of ranks or graphs.

mod anchors;
mod catalog;
pub mod digits;
mod examples;
mod import;
mod lexicon;
mod lines;
mod lookup;
mod matcher;
mod memo;
mod numbers;
mod parse;
mod prefixes;
mod schema;
mod settings;
mod shapes;
mod site;
mod spans;
pub mod template;
mod validate;
mod words;

pub use anchors::Anchors;
pub use catalog::Catalog;
pub use import::{Import, ImportError, import, source_named};
pub use lexicon::Classes;
pub use lines::{Marker, MarkerKind, Prefix};
pub use matcher::{Digits, Hit, Matcher, compile};
pub use memo::Memo;
pub use numbers::Reading;
pub use prefixes::{Confirm, Found, Prefixes};
pub use schema::{Example, FORMAT_VERSION, Level, OtherSetting, Row, Rule, RuleFile, SettingCheck};
pub use site::{Problem, json_schema};
pub use spans::Span;
