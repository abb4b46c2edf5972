//! Replaces user names and addresses too. Equal values get equal stand-ins, so that facts still join.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io,
    net::{Ipv4Addr, Ipv6Addr},
    sync::LazyLock,
};

use regex::{Captures, Regex};
use rootrank_facts::Digest;
use serde_json::Value;

use crate::mask;

const HOMES: &str = r"[a-z]?homes?[0-9_-]*|[uU]sers?|people|scratch[0-9]*|nobackup|u";
/// Folders that tell the ranks and nodes of a job apart.
const KEPT: [&str; 7] = ["root", "log", "plog", "rank", "node", "worker", "attempt"];
const USER: &str = "[A-Za-z0-9_][A-Za-z0-9_.-]*";

/// Takes whole runs, so that a longer version number or a C++ name is no address.
static ADDRESSES: LazyLock<[Regex; 2]> = LazyLock::new(|| {
    [r"[0-9]+(?:\.[0-9]+){3,}", r"(?-u:\b)[0-9a-fA-F]{1,4}(?:::?[0-9a-fA-F]{1,4}){2,}(?-u:\b)"].map(pattern)
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is well formed")
}

pub struct Redactor {
    salt: String,
    users: Regex,
}

impl Redactor {
    /// Without the `salt`, a stand-in cannot be traced back by trying names.
    pub fn new<'a>(salt: &str, users: impl IntoIterator<Item = &'a str>) -> Self {
        let mut forms = vec![
            // Sites put a letter, a group or a project above the user, and nothing tells which it is.
            format!(r"[/\\](?:{HOMES})[/\\]+({USER})(?:[/\\]+({USER})[/\\])?"),
            format!(r"(?-u:\b)({USER})@[A-Za-z][A-Za-z0-9-]*[: ][~/]"),
            format!(r#"(?-u:\b)(?i-u:user(?:_?name|id)?|logname)["']?(?:=|: +)["']?({USER})"#),
            format!(r"(?-u:\b)({USER})@[A-Za-z][A-Za-z0-9-]*(?:\.[A-Za-z]{{2,}})+"),
        ];
        // A known name may also be a common word, so it counts only where names stand.
        for user in users.into_iter().filter(|user| !user.is_empty()).map(regex::escape) {
            forms.push(format!(r"(?:[/=~|]|user |of-|_)({user})(?-u:\b)|(?-u:\b)({user})(?:@|\([0-9])"));
        }
        Self { salt: salt.into(), users: pattern(&forms.join("|")) }
    }

    pub fn text(&self, text: &str) -> String {
        let mut text = replace(&self.users, mask(text).into(), |user| {
            let stem = user.trim_end_matches(|c: char| c.is_ascii_digit() || "s_-".contains(c));
            (!KEPT.contains(&stem)).then(|| format!("user-{:08x}", self.hash(user) as u32))
        });
        text = replace(&ADDRESSES[0], text, |address| Some(self.ipv4(address.parse().ok()?).to_string()));
        replace(&ADDRESSES[1], text, |address| {
            self.mac(address).or_else(|| Some(self.ipv6(address.parse().ok()?).to_string()))
        })
    }

    /// It goes log by log, since the form that is edited is many times larger.
    pub fn digest(&self, digest: &mut Digest) -> io::Result<()> {
        let redacted =
            |part| rootrank_packing::edited(&part, &|value| self.value(value)).map_err(io::Error::other);
        for log in &mut digest.logs {
            let part = redacted(Digest { logs: vec![std::mem::take(log)], ..Digest::default() })?;
            *log = part.logs.into_iter().next().unwrap_or_default();
        }
        digest.skipped =
            redacted(Digest { skipped: std::mem::take(&mut digest.skipped), ..Digest::default() })?.skipped;
        Ok(())
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            // Packed numbers may look like an address.
            Value::Object(fields) => {
                fields.iter_mut().filter(|(key, _)| *key != "packed").for_each(|(_, field)| self.value(field))
            }
            _ => {}
        }
    }

    fn hash(&self, value: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.salt, value).hash(&mut hasher);
        hasher.finish()
    }

    /// Flips each of the lowest bits by a hash of those above it. That is one to one, and addresses that
    /// shared a subnet still do.
    fn permute(&self, value: u128, bits: u32) -> u128 {
        (0..bits)
            .fold(value, |result, bit| result ^ u128::from(self.hash((bit, value >> bit >> 1)) & 1) << bit)
    }

    /// An address keeps what says which kind it is, since a loopback or Docker address can be the fault.
    fn ipv4(&self, address: Ipv4Addr) -> Ipv4Addr {
        let bits = match address.octets() {
            [0 | 127 | 255, ..] => 0,
            [172, 16..=31, ..] | [192, 168, ..] | [169, 254, ..] => 16,
            _ => 24,
        };
        Ipv4Addr::from_bits(self.permute(address.to_bits().into(), bits) as u32)
    }

    fn ipv6(&self, address: Ipv6Addr) -> Ipv6Addr {
        Ipv6Addr::from_bits(self.permute(address.to_bits(), 112))
    }

    fn mac(&self, text: &str) -> Option<String> {
        let is_mac = text.len() == 17 && text.split(':').all(|octet| octet.len() == 2);
        let value = u128::from_str_radix(&text.replace(':', ""), 16).ok().filter(|_| is_mac)?;
        let octets = self.permute(value, 48).to_be_bytes().map(|octet| format!("{octet:02x}"));
        Some(octets[10..].join(":"))
    }
}

/// Replaces the groups that took part in each match, or else the whole match.
fn replace(pattern: &Regex, text: String, stand_in: impl Fn(&str) -> Option<String>) -> String {
    if !pattern.is_match(&text) {
        return text;
    }
    let replaced = pattern.replace_all(&text, |found: &Captures| {
        let whole = found.get_match();
        let parts: Vec<_> = found.iter().skip(1).flatten().collect();
        let (mut new, mut done) = (String::new(), whole.start());
        for part in if parts.is_empty() { vec![whole] } else { parts } {
            new.extend([
                &text[done..part.start()],
                stand_in(part.as_str()).as_deref().unwrap_or(part.as_str()),
            ]);
            done = part.end();
        }
        new + &text[done..whole.end()]
    });
    replaced.into_owned()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rootrank_rules::Catalog;

    use super::*;

    fn redactor() -> Redactor {
        Redactor::new("salt", ["alice"])
    }

    #[test]
    fn what_is_private_goes() {
        for (line, private) in [
            ("File \"/home/bob/train.py\"", "bob"),
            ("/scratch/alice/run", "alice"),
            ("UserId=carol(1000)", "carol"),
            ("mail dave@example.org", "dave"),
            ("closed by peer [10.1.2.3]:4711", "10.1.2.3"),
            ("group 10.1.2.3%eth0_60000_0", "10.1.2.3"),
            ("from fd00:12::7:1 port", "fd00:12::7:1"),
            ("link/ether 02:42:ac:11:00:02", "ac:11:00:02"),
            ("WANDB_API_KEY=0123abcd", "0123abcd"),
        ] {
            let redacted = redactor().text(line);
            assert!(!redacted.contains(private), "{redacted}");
        }
    }

    #[test]
    fn what_a_diagnosis_needs_stays() {
        for line in [
            "127.0.0.1 0.0.0.0 255.255.255.0 version 7.1.0.5.220",
            "2026-03-02-10:15:07.123.456 at PCI 0000:9b:00.0 in c10::Error::what",
            "eos_token=2 max_tokens=4096 the token was invalid",
        ] {
            assert_eq!(redactor().text(line), line);
        }
    }

    #[test]
    fn addresses_stay_distinct_and_keep_their_subnet() {
        let redactor = redactor();
        let hosts: HashSet<_> =
            (0..=255).map(|host| redactor.ipv4(Ipv4Addr::new(10, 1, 2, host)).octets()).collect();
        assert_eq!(hosts.len(), 256);
        assert_eq!(HashSet::<_>::from_iter(hosts.iter().map(|octets| &octets[..3])).len(), 1);
        assert_ne!(redactor.text("10.1.2.3"), Redactor::new("other", []).text("10.1.2.3"));
    }

    #[test]
    fn every_rule_still_finds_its_keywords_in_its_example() {
        let (catalog, redactor) = (Catalog::built_in(), redactor());
        let mut changed = 0;
        for rule in catalog.rules() {
            let Some(example) = &rule.example else { continue };
            let redacted = redactor.text(&example.text);
            changed += usize::from(redacted != example.text);
            for keyword in
                rule.alternatives.iter().flatten().filter(|keyword| example.text.contains(*keyword))
            {
                assert!(redacted.contains(keyword), "{}: {redacted}", rule.id);
            }
        }
        assert!(changed > 0);
    }
}
