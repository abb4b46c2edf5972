//! Turns the files of ascend-fd (`kg-config.json`, entities, the blacklist) into a site's rule file.

use std::fmt::Write;

use regex_syntax::hir::HirKind;
use rootrank_facts::{Arrange, Category, Scope, Source};
use serde_json::{Map, Value as Json};
use toml::Value as Toml;

use crate::{Catalog, FORMAT_VERSION};

#[derive(Debug)]
pub struct Import {
    /// The text of a rule file that loads without a problem.
    pub toml: String,
    pub imported: usize,
    /// How many codes were left out because the catalogue has them.
    pub known: usize,
    /// What could not be carried over, and why.
    pub warnings: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("not valid JSON")]
    Json(#[from] serde_json::Error),
    #[error("it holds no `knowledge-repository`, entities or `blacklist` of ascend-fd")]
    Shape,
}

/// In a console log, ascend-fd looks this many lines past the first keyword for the others.
const CONSOLE_REACH: u8 = 10;

const PREAMBLE: &str = "\
# Imported from ascend-fd, which does not tell causes from symptoms. Each rule is therefore a weak cause, which
# never outranks a known one, and its category is a guess. Remove `weak` where the message is a first cause; set
# `role = \"symptom\"` and `victim = true` in its place where a rank prints it because another one failed.
";

/// With `keep_known`, codes that `catalog` has as aliases are imported too.
pub fn import(json: &str, catalog: &Catalog, keep_known: bool) -> Result<Import, ImportError> {
    let file: Json = serde_json::from_str(json.trim_start_matches('\u{feff}'))?;
    let all = file.get("knowledge-repository").unwrap_or(&file).as_object().ok_or(ImportError::Shape)?;
    let entities: Vec<_> =
        all.iter().filter_map(|(code, keys)| Entity::new(code, keys.as_object()?)).collect();
    let masks: Option<Vec<Vec<String>>> =
        file.get("blacklist").cloned().map(serde_json::from_value).transpose()?;
    if entities.is_empty() && masks.is_none() {
        return Err(ImportError::Shape);
    }
    let head = format!("version = {FORMAT_VERSION}\n");
    let mut import =
        Import { toml: format!("{PREAMBLE}{head}"), imported: 0, known: 0, warnings: Vec::new() };
    if let Some(mut masks) = masks {
        masks.retain(|keywords| keywords.iter().any(|keyword| !keyword.trim().is_empty()));
        let _ = writeln!(import.toml, "mask = {}", Toml::from(masks));
    }
    // Each rule is loaded once without its edges, so that the edges can be limited to the rules that will exist.
    let mut trial = Catalog::of(Vec::new());
    let mut accepted = Vec::new();
    for entity in &entities {
        if !keep_known && known_as(catalog, entity.code).is_some() {
            import.known += 1;
            continue;
        }
        let fault = match entity.to_toml(&[]) {
            Ok(rule) => {
                trial.load("", &format!("{head}{rule}")).into_iter().next().map(|problem| problem.message)
            }
            Err(reason) => Some(reason.into()),
        };
        match fault {
            Some(fault) => import.warnings.push(format!("{} is left out: {fault}", entity.code)),
            None => accepted.push(entity),
        }
    }
    for entity in accepted {
        let target = |code| known_as(&trial, code).or_else(|| known_as(catalog, code));
        let mut leads_to: Vec<_> = entity.effects().filter_map(target).collect();
        leads_to.arrange();
        leads_to.dedup();
        import.toml += &entity.to_toml(&leads_to).unwrap_or_default();
        import.imported += 1;
    }
    Ok(import)
}

fn known_as<'c>(catalog: &'c Catalog, code: &str) -> Option<&'c str> {
    let mut rules = catalog.rules().iter();
    Some(&rules.find(|rule| rule.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(code)))?.id)
}

/// The kind of log that ascend-fd means by a name such as `CANN_Plog`.
pub fn source_named(name: &str) -> Option<Source> {
    const KINDS: [(&str, Source); 12] = [
        ("CANN_Amct", Source::Inference),
        ("CANN_", Source::Library),
        ("TrainLog", Source::Console),
        ("PyMotor", Source::Console),
        ("NPU_", Source::Device),
        ("OS", Source::Kernel),
        ("DL_", Source::Platform),
        ("NodeD", Source::Platform),
        ("MindIO", Source::Platform),
        ("MindIE", Source::Inference),
        ("BMC", Source::Bmc),
        ("LCNE", Source::Switch),
    ];
    Some(KINDS.iter().find(|(start, _)| name.trim().starts_with(start))?.1)
}

struct Entity<'j> {
    code: &'j str,
    keys: &'j Map<String, Json>,
}

impl<'j> Entity<'j> {
    fn new(code: &'j str, keys: &'j Map<String, Json>) -> Option<Self> {
        keys.keys()
            .any(|key| key.starts_with("attribute") || key.starts_with("regex"))
            .then_some(Self { code, keys })
    }

    /// The store nests its keys; a user's update joins them with a dot.
    fn get(&self, outer: &str, inner: &str) -> Option<&'j Json> {
        self.keys.get(&format!("{outer}.{inner}")).or_else(|| self.keys.get(outer)?.get(inner))
    }

    fn attribute(&self, name: &str) -> String {
        match self.get("attribute", name) {
            Some(Json::Array(parts)) => parts.iter().filter_map(Json::as_str).collect::<Vec<_>>().join(" "),
            other => other.and_then(Json::as_str).unwrap_or_default().into(),
        }
    }

    /// Edges with a condition are left out, since ours have none.
    fn effects(&self) -> impl Iterator<Item = &'j str> {
        let edges = self.keys.get("rule").and_then(Json::as_array).into_iter().flatten();
        edges
            .filter(|edge| edge.get("expression").is_none())
            .filter_map(|edge| edge.get("dst_code")?.as_str())
    }

    fn pattern(&self) -> Option<&'j str> {
        self.get("regex", "regex")?.as_str()
    }

    fn alternatives(&self) -> Result<Vec<Vec<String>>, &'static str> {
        if let Some(keywords) = self.get("regex", "in") {
            let flat = serde_json::from_value(keywords.clone()).map(|keywords| vec![keywords]);
            let nested = || serde_json::from_value(keywords.clone());
            return flat.or_else(|_| nested()).map_err(|_| "`regex.in` is no list of keywords");
        }
        let pattern = self.pattern().ok_or("it has no keywords that stand on one line")?;
        let keyword = longest_literal(pattern).ok_or("its regex has no fixed words to search for")?;
        Ok(vec![vec![keyword]])
    }

    /// Empty, which means all, if one of them is the user's own kind of log.
    fn sources(&self) -> Vec<Source> {
        let names = self.keys.get("source_file").and_then(Json::as_str).unwrap_or_default().split('|');
        let mut sources: Vec<_> = names.map(source_named).collect::<Option<_>>().unwrap_or_default();
        sources.dedup();
        sources
    }

    fn may_span_lines(&self) -> bool {
        let has_several = self.alternatives().is_ok_and(|all| all.iter().any(|keywords| keywords.len() > 1));
        has_several && self.pattern().is_none() && self.sources().contains(&Source::Console)
    }

    fn to_toml(&self, leads_to: &[&str]) -> Result<String, &'static str> {
        let sources = self.sources();
        let scope = match sources.first() {
            Some(Source::Device) => Scope::Device,
            Some(source) if !source.belongs_to_job() => Scope::Host,
            _ => Scope::Process,
        };
        let category = match (self.attribute("class").as_str(), scope) {
            ("Network", _) => Category::Network,
            ("User", _) => Category::Config,
            (_, Scope::Host) => Category::HostFault,
            ("Hardware", _) | (_, Scope::Device) => Category::DeviceFault,
            _ => Category::AppError,
        };
        let mut rule = String::from("\n[[rule]]\n");
        let mut put = |key: &str, value: Toml| {
            if value.as_array().is_none_or(|list| !list.is_empty()) && value.as_str() != Some("") {
                let _ = writeln!(rule, "{key} = {value}");
            }
        };
        let slug = self.code.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        put("id", format!("imported.{slug}").into());
        put("aliases", vec![self.code].into());
        put("role", "cause".into());
        put("weak", true.into());
        put("category", category.name().into());
        put("scope", scope.name().into());
        put("sources", sources.iter().map(|source| source.name()).collect::<Vec<_>>().into());
        put("match", self.alternatives()?.into());
        if self.may_span_lines() {
            put("within", CONSOLE_REACH.into());
        }
        put("regex", self.pattern().unwrap_or_default().into());
        put(
            "extract",
            Vec::from_iter(self.keys.get("attr_regex").and_then(Json::as_str).and_then(card_regex)).into(),
        );
        put("leads_to", leads_to.to_vec().into());
        for (ours, theirs) in [("title", "cause"), ("explanation", "description"), ("advice", "suggestion")] {
            for lang in ["en", "zh"] {
                put(&format!("{ours}.{lang}"), self.attribute(&format!("{theirs}_{lang}")).into());
            }
        }
        Ok(rule)
    }
}

/// Of all the fields that ascend-fd extracts, only the card has a meaning here.
fn card_regex(pattern: &str) -> Option<String> {
    let (before, after) = pattern.split_once("(?P<source_device>")?;
    let named = regex::Regex::new(r"\(\?P<\w+>").ok()?;
    Some(format!("{}(?P<device>{}", named.replace_all(before, "(?:"), named.replace_all(after, "(?:")))
}

/// The longest text that every match of the pattern holds.
fn longest_literal(pattern: &str) -> Option<String> {
    let parsed = regex_syntax::parse(pattern).ok()?;
    let parts = match parsed.kind() {
        HirKind::Concat(parts) => &parts[..],
        _ => std::slice::from_ref(&parsed),
    };
    let literals = parts.iter().filter_map(|part| match part.kind() {
        HirKind::Literal(literal) => String::from_utf8(literal.0.to_vec()).ok(),
        _ => None,
    });
    literals.max_by_key(String::len)
}
