//! How the failure reached the other ranks: operations, victims, waits and stacks.

use rootrank_facts::{Arrange, Hop, Note, ProcessState, StackClass, Victims};

use super::{Writer, headline::place, note_sentence};
use crate::{
    Block, say,
    untrusted::shorten,
    words::{self, name, names, pick, prose},
};

impl Writer<'_> {
    pub(crate) fn divergence(&self) -> Vec<Block> {
        let Some(divergence) = &self.verdict.divergence else { return Vec::new() };
        let (lang, group) = (self.lang, name(&divergence.group));
        let mut blocks = vec![Block::Prose(match divergence.sequence {
            Some(at) => say!(
                lang,
                "The members of group {group} first differ at operation {at}:",
                "通信域 {group} 的成员从第 {at} 个操作开始不一致："
            ),
            None => say!(lang, "The members of group {group} differ:", "通信域 {group} 的成员不一致："),
        })];
        blocks.extend(self.list(&divergence.sides, 3, |side| {
            let (who, operation) = (words::ranks(&side.ranks, side.count, self.style), name(&side.operation));
            let said = say!(lang, "{who} issued {operation}", "{who}：下发了 {operation}");
            vec![Block::Item(said), self.quotes([&side.evidence], 0)]
        }));
        blocks
    }

    pub(crate) fn victims(&self) -> Vec<Block> {
        let mut blocks = self.list(&self.verdict.victims, 2, |victims| {
            vec![Block::Item(self.fate(victims)), self.quotes(&victims.evidence, 0)]
        });
        let blames =
            self.verdict.notes.iter().filter(|note| matches!(note, Note::LauncherBlamesVictim { .. }));
        blocks.extend(blames.map(|note| Block::Item(note_sentence(note, self.style))));
        blocks
    }

    fn fate(&self, victims: &Victims) -> String {
        let (lang, who) = (self.lang, words::ranks(&victims.ranks, victims.count, self.style));
        match (victims.operation.as_deref().map(name), victims.symptom.as_ref().map(|text| prose(text, lang)))
        {
            (Some(operation), Some(symptom)) => {
                say!(lang, "{who}, in {operation}: {symptom}", "{who}，在 {operation} 中：{symptom}")
            }
            (None, Some(symptom)) => say!(lang, "{who}: {symptom}", "{who}：{symptom}"),
            (Some(operation), None) => {
                say!(lang, "{who} waited in {operation}", "{who}：在 {operation} 中等待")
            }
            (None, None) => say!(lang, "{who}: stopped by the launcher", "{who}：被启动器终止"),
        }
    }

    pub(super) fn chain(&self) -> Vec<Block> {
        let chain = &self.verdict.chain;
        let item = |hop| Block::Item(self.wait(hop));
        match &chain[..] {
            all if !self.is_brief() => all.iter().map(item).collect(),
            // That everyone waited for the root, the headline and the victims have said.
            [] | [_] => Vec::new(),
            // The end of the chain is the part that matters.
            [farther @ .., last] => {
                let (lang, count) = (self.lang, farther.iter().map(|hop| hop.count).sum::<usize>());
                let behind = say!(
                    lang,
                    "{count} more waited for those (-v).",
                    "另有 {count} 个 rank 在等待它们（-v）。"
                );
                vec![Block::Prose(self.wait(last)), Block::Aside(behind)]
            }
        }
    }

    fn wait(&self, hop: &Hop) -> String {
        let lang = self.lang;
        let who = words::ranks(&hop.ranks, hop.count, self.style);
        let whom = words::ranks(&hop.waits_for, 0, self.style);
        let mut said = match names(lang, &hop.operations, self.limit(2)) {
            operations if operations.is_empty() => say!(lang, "{who} waited for {whom}", "{who} 等待 {whom}"),
            operations => {
                say!(lang, "{who} waited for {whom} in {operations}", "{who} 在 {operations} 中等待 {whom}")
            }
        };
        let (count, groups) = (hop.group_count.max(hop.groups.len()), names(lang, &hop.groups, usize::MAX));
        said += &match count {
            0 => String::new(),
            1 if !groups.is_empty() => say!(lang, " [group {groups}]", "［通信域 {groups}］"),
            1 => String::new(),
            _ if self.style.verbose => {
                say!(lang, " [{count} groups: {groups}]", "［{count} 个通信域：{groups}］")
            }
            _ => say!(lang, " [{count} groups]", "［{count} 个通信域］"),
        };
        words::tight(&said)
    }

    pub(super) fn stacks(&self) -> Vec<Block> {
        let mut classes: Vec<_> = self.verdict.stacks.iter().collect();
        classes.arrange_by_key(|class| !class.odd);
        // The stacks of a live job are what its reader came for.
        let folded = if classes.iter().any(|class| !class.states.is_empty()) { 6 } else { 2 };
        self.list(&classes, folded, |class| {
            vec![Block::Item(self.class_title(class)), self.frames(class), self.quotes([&class.evidence], 0)]
        })
    }

    fn class_title(&self, class: &StackClass) -> String {
        let (lang, mut who) = (self.lang, words::ranks(&class.ranks, class.count, self.style));
        if !class.states.is_empty() {
            let states = class.states.iter().map(|state| match state {
                ProcessState::Running => pick(lang, "running", "运行中"),
                ProcessState::Sleeping => pick(lang, "sleeping", "睡眠"),
                ProcessState::Stopped => pick(lang, "stopped", "已暂停"),
                ProcessState::Uninterruptible => pick(lang, "stuck in the kernel", "卡在内核中"),
            });
            let states = states.collect::<Vec<_>>().join(pick(lang, " or ", "或"));
            who = say!(lang, "{who} ({states})", "{who}（{states}）");
        }
        match (class.waits_in.as_deref().map(name), class.odd) {
            (Some(call), true) => {
                say!(lang, "{who}, in {call}, unlike the rest", "{who}：停在 {call}，与其余不同")
            }
            (Some(call), false) => say!(lang, "{who}, in {call}", "{who}：停在 {call}"),
            (None, true) => say!(lang, "{who}, unlike the rest", "{who}：与其余不同"),
            (None, false) => who,
        }
    }

    fn frames(&self, class: &StackClass) -> Block {
        let module = |index: usize| class.modules.get(index).map_or("", String::as_str);
        let mut shown: Vec<usize> = (0..class.frames.len()).collect();
        let limit = self.limit(match (class.odd, &class.waits_in) {
            (true, _) => 5,
            (false, None) => 2,
            (false, Some(_)) => 0,
        });
        if shown.len() > limit {
            // One frame for each library shows the way from the program to the fault.
            shown.dedup_by(|outer, inner| !module(*inner).is_empty() && module(*outer) == module(*inner));
            shown.truncate(limit);
        }
        // The user's own frames: the innermost, and those of its file that led to it.
        if let Some(location) = class.location.as_ref().filter(|_| !class.states.is_empty()) {
            let innermost = place(location);
            let file = innermost.split_inclusive(':').next().unwrap_or_default();
            let own = (0..class.places.len().min(class.frames.len()))
                .filter(|&at| class.places[at].starts_with(file));
            shown.extend(own.take(self.limit(3)));
            shown.arrange();
            shown.dedup();
        }
        let line = |index: usize| {
            let frame = shorten(&class.frames[index], self.limit(80));
            match class
                .places
                .get(index)
                .map(String::as_str)
                .filter(|place| !place.is_empty())
                .unwrap_or(module(index))
            {
                module if module.is_empty() || module == frame => format!("#{index} {frame}"),
                module => format!("#{index} {frame} {} {module}", pick(self.lang, "in", "位于")),
            }
        };
        Block::Verbatim(shown.into_iter().map(line).collect())
    }
}
