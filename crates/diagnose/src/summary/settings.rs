//! The settings that the logs show, and the setting rules that they break.

use rootrank_facts::{Arrange, Cause, Confidence, Finding, Says, Setting, SettingValue, SettingValues};
use rootrank_rules::Rule;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{causes, victims};
use crate::{
    hypotheses::Candidate,
    identity::Job,
    logs::{Kinds, Seen, quotes},
    sets::{by_size, has_several},
};

/// By name, each time that a process showed one.
pub struct Settings<'d>(FxHashMap<&'d str, Vec<(usize, &'d Setting, Seen<'d>)>>);

impl<'d> Settings<'d> {
    pub fn new(job: &Job<'_, 'd>) -> Self {
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        for (process, seen) in job.facts(Kinds::SETTING) {
            if let Says::Setting(setting) = seen.says() {
                by_name.entry(&*setting.name).or_default().push((process, &**setting, seen));
            }
        }
        Self(by_name)
    }

    /// The last value that a process shows is the one in effect.
    pub fn in_effect(&self, job: &Job) -> Vec<SettingValues> {
        let describe = |(name, shown): (&&str, &Vec<(usize, &Setting, Seen)>)| {
            let last = shown.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
            let values =
                by_size(last.map(|&(process, setting, _)| (&*setting.value, (process, setting.default))));
            let value = |(value, by): (&str, Vec<(usize, bool)>)| SettingValue {
                value: value.into(),
                default: by.iter().all(|found| found.1),
                ranks: victims::ranks(job, by.iter().map(|found| found.0)),
                count: by.len(),
            };
            SettingValues { name: (*name).into(), values: values.into_iter().map(value).collect() }
        };
        let mut settings: Vec<_> = self.0.iter().map(describe).collect();
        settings.arrange_by(|a, b| a.name.cmp(&b.name));
        settings
    }

    pub fn leads(&self, job: &Job, findings: &[Finding]) -> Vec<Cause> {
        let by_name = &self.0;
        let stacks = job
            .facts(Kinds::STACK)
            .filter_map(|(_, seen)| if let Says::Stack(stack) = seen.says() { Some(stack) } else { None });
        let frames: FxHashSet<_> =
            stacks.flat_map(|stack| stack.frames.iter().chain(&*stack.modules)).collect();
        let lead = |rule: &Rule| {
            let check = rule.setting.as_ref().filter(|_| !job.catalog.is_muted(rule))?;
            let values = by_name.get(check.name.as_str())?;
            let is_found = |id: &String| {
                findings.iter().any(|finding| {
                    !finding.unrelated
                        && finding
                            .id
                            .strip_prefix(id.as_str())
                            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
                })
            };
            let is_in_stack = |word: &String| frames.iter().any(|frame| frame.contains(word.as_str()));
            let applies = (check.beside.is_empty() && check.frames.is_empty())
                || check.beside.iter().any(is_found)
                || check.frames.iter().any(is_in_stack);
            if !applies {
                return None;
            }
            // A script that sets a variable twice has not made ranks differ.
            let of_ranks =
                values.iter().filter(|value| job.processes[value.0].is_worker()).map(|value| &value.1.value);
            let differ = check.agree && has_several(of_ranks);
            let mut met = FxHashSet::default();
            let distinct =
                values.iter().filter(|value| met.insert(&value.1.value) && !value.1.value.starts_with('('));
            let broken = distinct.take(64).filter(|&&(process, setting, _)| {
                let other = |name: &str| {
                    let values = by_name.get(name)?;
                    Some(
                        values.iter().find(|value| value.0 == process).unwrap_or(&values[0]).1.value.as_str(),
                    )
                };
                check.is_broken(&setting.value, differ, other)
            });
            let evidence = quotes(broken.map(|value| value.2));
            // Defaults that nobody set have no line to quote, and are no lead.
            (!evidence.is_empty()).then(|| causes::describe(Candidate::new(rule, evidence), Confidence::Low))
        };
        job.catalog.rules().iter().filter_map(lead).collect()
    }
}
