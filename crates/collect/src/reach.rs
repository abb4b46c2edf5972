//! Gets a script or an order to a member, by whichever route works.

use std::{
    fs::File,
    io::{Seek, Write},
    sync::Mutex,
    time::Duration,
};

use anyhow::{Result, bail};
use rootrank_cluster::{Carry, Failure, Limits, Program, Script};
use rootrank_facts::Arrange;

use crate::{job::Member, survey::Survey};

/// The rootrank that serves a node: its own if that is of our version, else ours, else any that it has.
pub fn program(carry: &Carry, node: &Survey, here: &Survey) -> Result<Program> {
    let carried = carry.file().filter(|_| !matches!(carry, Carry::Own) || node.machine == here.machine);
    Ok(match (&node.program, carried) {
        (Some(name), _) if node.is_our_version => Program::Installed(name.clone()),
        (_, Some(file)) => Program::Carried(file),
        (Some(name), None) => Program::Installed(name.clone()),
        (None, None) => {
            bail!("it has no rootrank; install one for {}, or name one with --carry", node.machine)
        }
    })
}

/// How one try ended.
#[derive(Clone, Debug)]
pub struct Contact {
    pub tool: &'static str,
    pub failure: Option<Failure>,
}

pub struct Reach<'a> {
    members: &'a [Member],
    time: Duration,
    /// The latest tries at each member.
    contacts: Mutex<Vec<Vec<Contact>>>,
}

impl<'a> Reach<'a> {
    pub fn new(members: &'a [Member], time: Duration) -> Self {
        Self { members, time, contacts: Mutex::new(vec![Vec::new(); members.len()]) }
    }

    /// What the script printed, in a temporary file.
    pub fn run(&self, member: usize, script: &Script, bytes: u64) -> Result<File> {
        let mut routes: Vec<_> = self.members[member].routes.iter().collect();
        let worked = self.with_contacts(|all| {
            all[member].iter().find(|contact| contact.failure.is_none()).map(|contact| contact.tool)
        });
        routes.arrange_by_key(|route| Some(route.tool()) != worked);
        let (mut contacts, mut reply) = (Vec::new(), None);
        for route in routes {
            let mut file = tempfile::tempfile()?;
            let failure =
                route.run(script, Limits { time: self.time, bytes }, &mut file as &mut dyn Write).err();
            reply = failure.is_none().then_some(file);
            // If the script itself failed, it would do so on any route.
            let is_final = matches!(failure, None | Some(Failure::Failed(_)));
            contacts.push(Contact { tool: route.tool(), failure });
            if is_final {
                break;
            }
        }
        let failures: Vec<_> =
            contacts.iter().filter_map(|contact| Some(contact.failure.as_ref()?.to_string())).collect();
        self.with_contacts(|all| all[member] = contacts);
        let Some(mut reply) = reply else { bail!("{}", failures.join("; ")) };
        reply.rewind()?;
        Ok(reply)
    }

    /// Counts a member as answering on the strength of an earlier run.
    pub fn answered_earlier(&self, member: usize, tool: &str) {
        let route = self.members[member].routes.iter().find(|route| route.tool() == tool);
        self.with_contacts(|all| {
            all[member].extend(route.map(|route| Contact { tool: route.tool(), failure: None }))
        });
    }

    pub fn with_contacts<R>(&self, work: impl FnOnce(&mut Vec<Vec<Contact>>) -> R) -> R {
        work(&mut self.contacts.lock().unwrap_or_else(|poisoned| poisoned.into_inner()))
    }
}
