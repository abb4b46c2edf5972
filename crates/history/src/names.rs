//! One job's logs may know a host by its name, and another's only by its address.

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    net::IpAddr,
};

use rootrank_facts::{Arrange, hostlist::short};

use crate::Job;

fn is_address(name: &str) -> bool {
    name.parse::<IpAddr>().is_ok()
}

/// Gives each host one name in all jobs.
pub fn unify(jobs: &mut [Job]) {
    let mut owners = HashMap::<_, BTreeSet<_>>::new();
    let hosts = jobs.iter().flat_map(Job::attempts).flat_map(|job| &job.aliases);
    for host in hosts.filter(|host| !is_address(&host.name)) {
        for address in host.aliases.iter().filter(|alias| is_address(alias)) {
            owners.entry(address.clone()).or_default().insert(short(&host.name));
        }
    }
    // An address that several hosts have had stands for none of them.
    let name = |name: &String| {
        let owner = owners.get(name).filter(|owners| owners.len() == 1).and_then(BTreeSet::first);
        owner.cloned().unwrap_or_else(|| short(name))
    };
    let rename = |job: &mut Job| {
        job.nodes = job.nodes.iter().map(name).collect();
        job.nodes.arrange();
        job.nodes.dedup();
        job.blamed = mem::take(&mut job.blamed).into_iter().map(|(host, card)| (name(&host), card)).collect();
    };
    for job in jobs {
        job.earlier_attempts.iter_mut().for_each(rename);
        rename(job);
    }
}
