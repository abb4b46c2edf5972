//! The effective values of HCCL's variables, in each generation's wording.

use rootrank_facts::{Fact, Says, Setting, Stage};

use crate::{
    stream::context::{Context, Marker},
    text::{self, Brackets, regex},
};

pub const MARKERS: &[Marker] = &[
    (" set by default to [", set_by),
    (" set by environment", set_by),
    ("is not set and is used by default [", |cx| named(cx, cx.body.split_once(" is not set")?, true)),
    ("environmental variable HCCL_", |cx| {
        named(
            cx,
            cx.body
                .split_once(" is [")
                .map(|(name, rest)| (name, &cx.body[cx.body.len() - rest.len() - 1..]))?,
            false,
        )
    }),
    ("[HCCL_ENV]", in_other_words),
    ("TIMEOUT is set", oldest),
    ("TimeOut is set", oldest),
    ("RetryCnt is set", oldest),
    ("Env config ", atlas_350),
    ("TLS SWITCH (", |cx| tls(cx, text::index_after(cx.body, "TLS SWITCH (")? != 0)),
];

/// In place of a value that the log does not give. No check looks at a value in round brackets.
const NOT_SET: &str = "(not set)";

fn report(cx: &mut Context, name: &str, value: &str, default: bool) -> Option<()> {
    let limits = match name {
        "HCCL_CONNECT_TIMEOUT" => Some(Stage::Link),
        "HCCL_EXEC_TIMEOUT" => Some(Stage::Execution),
        _ => None,
    };
    let value = value.strip_suffix(".00").or(value.strip_suffix(".000000")).unwrap_or(value);
    let must_agree =
        matches!(name, "TLS" | "HCCL_OP_RETRY_ENABLE" | "HCCL_SOCKET_FAMILY") && !value.starts_with('(');
    let says =
        Says::Setting(Setting { name: name.into(), value: value.into(), default, limits, must_agree }.into());
    if default { cx.note(says) } else { cx.say(says) }
}

pub fn tls(cx: &mut Context, is_on: bool) -> Option<()> {
    report(cx, "TLS", if is_on { "on" } else { "off" }, false)
}

/// `before` ends in the variable's name, and `after` holds its value in brackets.
fn named(cx: &mut Context, (before, after): (&str, &str), default: bool) -> Option<()> {
    let name = before
        .rsplit(|c: char| !(c.is_ascii_alphanumeric() || c == '_'))
        .next()
        .filter(|name| name.starts_with("HCCL_"))?;
    let value = after.split_once('[')?.1.split_once(']')?.0;
    if value == "EmptyString" { report(cx, name, NOT_SET, true) } else { report(cx, name, value, default) }
}

/// `NAME is not set, default value is FALSE.`, `NAME is set to default value [1]` and their kin.
fn in_other_words(cx: &mut Context) -> Option<()> {
    let body = cx.body;
    let (before, rest) = text::split_once(body, " is ").filter(|_| !body.contains("by default ["))?;
    let is_name = |word: &&str| word.starts_with("HCCL_") || word.starts_with("PROFILING_");
    let before = before.trim_end_matches(" and GE profiling option");
    let name = before.rsplit([' ', ']']).next().filter(is_name)?;
    let is_unset = rest.starts_with("not set") || rest.starts_with("empty");
    if !is_unset && !rest.starts_with("set") {
        return None;
    }
    let default = is_unset || rest.starts_with("set to default");
    if name == "HCCL_OP_RETRY_PARAMS" {
        let parts =
            regex!(r"(\w+) is \[(\d+)\]").captures_iter(rest).map(|it| format!("{}:{}", &it[1], &it[2]));
        return report(cx, name, &parts.collect::<Vec<_>>().join(","), default);
    }
    let value =
        regex!(r"(?:^set to|default(?: value)?(?: is| to|:)?) ?(?:\[([^\]]+)\]|(\w+)\.?\s*$)").captures(rest);
    let value = value.and_then(|found| found.get(1).or(found.get(2))).map(|value| value.as_str());
    report(cx, name, value.or(is_unset.then_some(NOT_SET))?, default)
}

fn set_by(cx: &mut Context) -> Option<()> {
    let body = cx.body;
    for at in memchr::memmem::find_iter(body.as_bytes(), " set by ") {
        named(cx, body.split_at(at), body[at..].starts_with(" set by default"));
    }
    Some(())
}

fn oldest(cx: &mut Context) -> Option<()> {
    let names = [
        ("CONNECT_TIMEOUT is", "HCCL_CONNECT_TIMEOUT"),
        ("ExecTimeOut is", "HCCL_EXEC_TIMEOUT"),
        ("rdmaTimeOut is", "HCCL_RDMA_TIMEOUT"),
        ("rdmaRetryCnt is", "HCCL_RDMA_RETRY_CNT"),
    ];
    let name = names.iter().find(|(words, _)| cx.body.contains(words))?.1;
    report(cx, name, Brackets::new(cx.body).get(&["timeOut", "retryCnt"])?, false)
}

fn atlas_350(cx: &mut Context) -> Option<()> {
    let fields = Brackets::new(cx.body);
    let values = [
        ("linkTimeOut", "HCCL_CONNECT_TIMEOUT"),
        ("execTimeOut", "HCCL_EXEC_TIMEOUT"),
        ("rdmaTimeOut", "HCCL_RDMA_TIMEOUT"),
        ("rdmaRetryCnt", "HCCL_RDMA_RETRY_CNT"),
    ];
    // Whether a variable was set is on one line, and its value on another, if at all.
    for (key, name) in values {
        let Some(value) = fields.get(&[key]) else { continue };
        let (line, quote) = (cx.number, cx.quote());
        match earlier(cx, name) {
            Some(Fact { says: Says::Setting(setting), text, line: own, .. })
                if setting.value.starts_with('(') =>
            {
                setting.value = value.into();
                if !setting.default {
                    (*own, *text) = (line, quote);
                }
            }
            _ => drop(report(cx, name, value, false)),
        }
    }
    let name = text::word_after(cx.body, "Env config \"")?;
    let is_default = text::holds(cx.body, "is not set");
    if earlier(cx, name).is_some() || !(is_default || text::holds(cx.body, "is parsed")) {
        return None;
    }
    report(cx, name, if is_default { "(default)" } else { "(set)" }, is_default)
}

fn earlier<'s>(cx: &'s mut Context, name: &str) -> Option<&'s mut Fact> {
    let mut recent = cx.open().stream.facts.iter_mut().rev().take(64);
    recent.find(|fact| matches!(&fact.says, Says::Setting(setting) if setting.name == name))
}
