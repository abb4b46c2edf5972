//! Orders the errors of one process: the one to report comes first.

use rootrank_facts::{Arrange, Category};
use rootrank_rules::Catalog;

use super::{
    observation::{Kind, Observation},
    timeline::ONE_MESSAGE,
};

const MAX_ERRORS: usize = 32;

/// An uncaught exception that ended before the other's message began, and that the other does not wrap.
pub fn is_earlier_message(a: &Observation, b: &Observation) -> bool {
    let is_uncaught = a.message.is_some_and(|message| message.exception.is_some()) && !a.may_be_caught;
    let is_chained = b.message.is_some_and(|message| message.inner.is_some());
    is_uncaught && !is_chained && b.seen.lines_after(&a.seen) > Some(ONE_MESSAGE)
}

/// First what no other leads to; then the most telling, hardware before software, a rule's before a guess, the earliest.
pub fn deepest_first<'d>(catalog: &Catalog, mut errors: Vec<Observation<'d>>) -> Vec<Observation<'d>> {
    if errors.len() < 2 {
        return errors;
    }
    errors.arrange_by_key(|error| error.kind);
    errors.truncate(MAX_ERRORS);
    let all = errors.clone();
    errors.arrange_by_cached_key(|error| {
        let is_effect = all.iter().any(|other| {
            let leads = other.rule.id != error.rule.id && catalog.leads(other.rule, error.rule);
            other.kind <= error.kind.max(Kind::Link) && (leads || is_earlier_message(other, error))
        });
        // A row says more than its table, and a rule more than "an exception".
        let is_general = error.rule.catch_all
            || all
                .iter()
                .any(|other| catalog.table_of(other.rule).is_some_and(|table| table.id == error.rule.id));
        let is_caught = error.may_be_caught && all.iter().any(|other| is_uncaught_later(other, error));
        let earlier = all.iter().filter(|other| other.seen.precedes(&error.seen)).count();
        (is_effect, is_caught, error.kind, error.category() != Category::DeviceFault, is_general, earlier)
    });
    errors
}

/// The process lived on after `error` to raise this, and did not raise it from that.
pub fn is_uncaught_later(later: &Observation, error: &Observation) -> bool {
    let is_uncaught =
        later.message.is_some_and(|message| message.exception.is_some() && message.inner.is_none());
    is_uncaught
        && !later.may_be_caught
        && later.kind <= Kind::Exception
        && later.process() == error.process()
        && error.seen.precedes(&later.seen)
}
