//! What ascend-fd calls a rule: its code, class, component and module.

use rootrank_facts::{Category, Source, Text};
use rootrank_pipeline::Options;
use rootrank_rules::{Catalog, Rule};
use serde_json::{Map, Value, json};

use crate::twins;

/// The aliases of rules that cover many codes, to which ascend-fd appends the code.
const FAMILIES: [&str; 3] =
    ["AISW_CANN_ERRCODE_Custom", "AISW_PyTorch_ERRCODE_Common", "AISW_MindIE_ERRCODE_Common"];

/// The rules, and the user's entities as they are stored, which keep words that rules have no place for.
pub struct Knowledge {
    pub catalog: Catalog,
    pub(crate) entities: Map<String, Value>,
}

impl Knowledge {
    pub(crate) fn options(&self) -> Options {
        Options { catalog: self.catalog.clone(), ..Options::default() }
    }

    /// A rule that ascend-fd has no code for goes by its id. `detail` is what the rule took from `line`.
    pub(crate) fn code(&self, rule: &Rule, detail: Option<&str>, source: Source, line: &str) -> String {
        let aliases: Vec<_> =
            rule.aliases.iter().map(String::as_str).filter(|it| !FAMILIES.contains(it)).collect();
        if let Some(alias) = twins::choose(&aliases, source, line) {
            return alias.into();
        }
        let word = |start: &str, length: usize| {
            let mut words = line.split(|c: char| !c.is_ascii_alphanumeric());
            words.find(|word| word.starts_with(start) && word.len() == length)
        };
        let is_in =
            |table: &str| rule.id == table || self.catalog.table_of(rule).is_some_and(|it| it.id == table);
        let [cann, torch, mindie] = FAMILIES;
        let made_up = match rule.id.as_str() {
            "python.exception" | "python.traceback-cut" => {
                Some(format!("AISW_TRACEBACK_{}", detail.unwrap_or("UnknownError")))
            }
            "npu.event" => detail.map(|code| format!("0x{}", code.trim_start_matches("0x").to_uppercase())),
            _ if line.contains("Fatal Python error: Segmentation") => Some("AISW_SEG_UnknownError".into()),
            _ if is_in("cann.error") => detail.map(|code| format!("{cann}_{code}")),
            _ if is_in("torch-npu.error") => word("ERR", 8).map(|code| format!("{torch}_{code}")),
            _ => word("MIE0", 12).map(|code| format!("{mindie}_{code}")),
        };
        made_up.unwrap_or_else(|| rule.id.clone())
    }

    pub(crate) fn knows(&self, code: &str) -> bool {
        let is_made_up =
            FAMILIES.iter().chain(&["AISW_TRACEBACK", "AISW_SEG"]).any(|it| code.starts_with(it));
        let is_alias = |rule: &Rule| rule.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(code));
        is_made_up || self.catalog.get(code).is_some() || self.catalog.rules().iter().any(is_alias)
    }

    /// The words of a fault. Each program shows the keys of its own language, so both are there.
    pub(crate) fn attributes(&self, rule: &Rule, code: &str) -> Value {
        let class = match rule.category {
            Some(Category::Network | Category::Congestion) => "Network",
            Some(Category::Config) => "User",
            Some(category) if category.is_hardware() => "Hardware",
            _ => "Software",
        };
        let (component, module) = origin(code, &rule.id);
        let mut words = words(&rule.title, &rule.explanation, &rule.advice);
        (words["class"], words["component"], words["module"]) =
            (class.into(), component.into(), module.into());
        // One rule may stand for several codes, of which `code` is one.
        (words["rule"], words["aliases"]) = (rule.id.as_str().into(), rule.aliases.clone().into());
        let stored = self.entities.get(code).and_then(|entity| entity["attribute"].as_object());
        stored.into_iter().flatten().for_each(|(key, value)| words[key] = value.clone());
        words
    }
}

pub fn words(title: &Text, explanation: &Text, advice: &Text) -> Value {
    json!({
        "cause_zh": title.zh, "description_zh": explanation.zh, "suggestion_zh": [advice.zh],
        "cause_en": title.en, "description_en": explanation.en, "suggestion_en": [advice.en],
    })
}

/// A code spells out its component and module, as in `AISW_CANN_HCCL_017`.
fn origin<'c>(code: &'c str, id: &'c str) -> (&'c str, &'c str) {
    let family = id.split('.').next().unwrap_or(id);
    match code.split('_').collect::<Vec<_>>()[..] {
        ["AISW", "TRACEBACK" | "SEG", ..] => ("AI Framework", "Python"),
        ["AISW", framework @ ("PyTorch" | "MindSpore"), ..] => ("AI Framework", framework),
        ["Comp", "OS", ..] => ("HostOS", "OS"),
        ["AISW" | "Comp", component, module, _, ..] => (component, module),
        ["AISW" | "Comp", component, ..] => (component, component),
        _ if family.starts_with("npu") => ("NPU", family),
        _ => (family, family),
    }
}
