//! Tells apart the codes of ascend-fd that one rule stands for, so that a script sees the code that it knows.

use rootrank_facts::Source;

/// A code, the kind of log that it is for or `any`, and a phrase of its message.
fn table() -> impl Iterator<Item = [&'static str; 3]> {
    include_str!("twins.tsv").lines().filter(|row| !row.starts_with('#')).map(|row| {
        let mut cells = row.split('\t');
        std::array::from_fn(|_| cells.next().unwrap_or(""))
    })
}

/// The code with the longest phrase in the line, or else the first.
pub fn choose<'a>(codes: &[&'a str], source: Source, line: &str) -> Option<&'a str> {
    let fitting = table().filter_map(|[code, kind, phrase]| {
        let code = codes.iter().find(|&&own| own == code)?;
        ((kind == "any" || kind == source.name()) && line.contains(phrase)).then_some((*code, phrase.len()))
    });
    let best =
        (codes.len() > 1).then(|| fitting.min_by_key(|&(_, length)| std::cmp::Reverse(length))).flatten();
    best.map(|(code, _)| code).or(codes.first().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_of_a_rule_with_several_codes_and_can_be_chosen() {
        let catalog = rootrank_rules::Catalog::built_in();
        for [code, kind, phrase] in table() {
            let source = Source::ALL.iter().copied().find(|source| source.name() == kind);
            assert!(source.is_some() || kind == "any", "{code}");
            let mut rules = catalog.rules().iter().filter(|rule| rule.aliases.len() > 1);
            assert!(rules.any(|rule| rule.aliases.iter().any(|it| it == code)), "{code}");
            assert_eq!(choose(&["OTHER", code], source.unwrap_or(Source::Console), phrase), Some(code));
        }
    }
}
