//! The answer for each instance of an inference service, the failed ones first.

use rootrank_facts::{Arrange, Instance, Status};

use super::Writer;
use crate::{
    Block, say,
    words::{self, name},
};

impl Writer<'_> {
    pub(crate) fn instances(&self) -> Vec<Block> {
        let mut instances: Vec<_> = self.verdict.instances.iter().collect();
        instances.arrange_by_key(|instance| instance.status != Status::Failed);
        self.list(&instances, 5, |instance| vec![Block::Prose(self.instance(instance))])
    }

    fn instance(&self, instance: &Instance) -> String {
        let (lang, title, number) = (self.lang, name(&instance.name), instance.attempt);
        let cause = instance.cause.as_ref().map(|cause| words::prose(&cause.title, lang));
        let outcome = match (cause, instance.roots.first()) {
            (Some(cause), Some(root)) => {
                let who = words::party(&root.who, lang);
                say!(lang, "{cause}, at {who}", "{cause}，根因位于 {who}")
            }
            (Some(cause), None) => cause,
            (None, _) => say!(lang, "no failure", "未见故障"),
        };
        say!(
            lang,
            "Instance {title} (`--attempt {number}`): {outcome}.",
            "实例 {title}（`--attempt {number}`）：{outcome}。"
        )
    }
}
