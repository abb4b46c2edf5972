//! Addresses such as `0x7f00af44b8c2` have letters among their digits, so each gives its line a template of its own.

use super::places;

/// An error's code has at most eight.
const LEAST_DIGITS: usize = 10;

/// Copies the line with each digit of its addresses made 0, and returns where the first begins. `None`, and no copy, if
/// it has none.
pub fn blank(line: &[u8], copy: &mut Vec<u8>) -> Option<usize> {
    let mut first = None;
    for start in places(line, *b"x").filter(|&at| line[..at].ends_with(b"0")).map(|at| at + 1) {
        let end = start + line[start..].iter().take_while(|byte| byte.is_ascii_hexdigit()).count();
        if end - start >= LEAST_DIGITS && !line.get(end).is_some_and(u8::is_ascii_alphabetic) {
            if first.is_none() {
                first = Some(start - 2);
                line.clone_into(copy);
            }
            copy[start..end].fill(b'0');
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use rootrank_rules::digits::folded;

    use super::*;
    use crate::text::find;

    #[test]
    fn no_built_in_rule_needs_the_letters_of_an_address() {
        let (catalog, mut copy, mut tried) = (rootrank_rules::Catalog::built_in(), Vec::new(), 0);
        for rule in catalog.rules() {
            let Some(line) = rule.example.as_ref().map(|example| example.text.as_bytes()) else { continue };
            if blank(line, &mut copy).is_some() {
                let has = |line, keyword: &String| find(&folded(line), &folded(keyword.as_bytes())).is_some();
                let mut keywords = rule.alternatives.iter().flatten();
                assert!(keywords.all(|it| has(line, it) == has(&copy, it)), "{}", rule.id);
                tried += 1;
            }
        }
        assert!(tried > 10);
    }

    #[test]
    fn addresses_are_blanked_and_codes_and_words_are_not() {
        let mut copy = Vec::new();
        assert_eq!(blank(b"code 0x80e01801 at 0x7f00af44b8c2, 0x55D0b7e3a9f0", &mut copy), Some(19));
        assert_eq!(copy, b"code 0x80e01801 at 0x000000000000, 0x000000000000");
        assert_eq!(blank(b"0x 0x7f00af44b8c2failed", &mut copy), None);
    }
}
