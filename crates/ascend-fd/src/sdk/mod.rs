//! The five functions of ascend-fd's Python SDK. Each takes a list, and returns its result and a list of errors.
//! The entities and the blacklist in the home folder apply.

mod faults;
mod input;
mod roots;

pub use faults::{diag_knowledge_graph, parse_fault_type, parse_knowledge_graph};
use rootrank_facts::{Digest, Verdict};
use rootrank_rules::Catalog;
pub use roots::{diag_root_cluster, parse_root_cluster};

use crate::{Knowledge, Program, home::Home};

fn knowledge(errors: &mut Vec<String>) -> Knowledge {
    match Home::of(Program::Ascend) {
        Ok(home) => home.knowledge(Catalog::built_in(), errors),
        Err(error) => {
            errors.push(error.to_string());
            Knowledge { catalog: Catalog::built_in(), entities: Default::default() }
        }
    }
}

fn judge(digest: &Digest, knowledge: &Knowledge, errors: &mut Vec<String>) -> Option<Verdict> {
    rootrank_pipeline::diagnose(digest, &knowledge.options())
        .map_err(|error| errors.push(error.to_string()))
        .ok()
}

/// A server's name is no path, whatever it holds.
fn on_server(mut logs: Vec<rootrank_facts::Log>, server: &str) -> Vec<rootrank_facts::Log> {
    logs.iter_mut().for_each(|log| (log.folder, log.node) = (server.into(), Some(server.into())));
    logs
}
