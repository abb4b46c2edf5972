//! Which of a host's addresses to probe from.

use std::{fs, net::IpAddr};

use anyhow::{Context, Result, bail, ensure};
use ipnet::IpNet;
use rootrank_facts::Arrange;
use serde::{Deserialize, Serialize};

/// With neither, the interface of the default route.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choice {
    pub interfaces: Vec<String>,
    pub subnet: Option<IpNet>,
}

pub(crate) fn addresses() -> Result<Vec<(String, IpAddr)>> {
    let all = nix::ifaddrs::getifaddrs().context("cannot list the network interfaces")?;
    let numbered =
        all.filter_map(|entry| Some((entry.interface_name, crate::stamp::address(&entry.address?)?.ip())));
    // A link-local address means nothing to another host without its interface.
    Ok(numbered.filter(|(_, ip)| !matches!(ip, IpAddr::V6(ip) if ip.is_unicast_link_local())).collect())
}

impl Choice {
    /// One address for each chosen interface, IPv4 if it has one.
    pub(crate) fn resolve(&self) -> Result<Vec<(String, IpAddr)>> {
        let mut found = addresses()?;
        found.retain(|(_, ip)| self.subnet.is_none_or(|subnet| subnet.contains(ip)));
        found.arrange();
        found.dedup_by(|a, b| a.0 == b.0);
        let named = |name: &String| {
            let entry = found.iter().find(|(interface, _)| interface == name).cloned();
            entry.with_context(|| format!("there is no interface {name} with a fitting address"))
        };
        if !self.interfaces.is_empty() {
            return self.interfaces.iter().map(named).collect();
        }
        if let Some(subnet) = self.subnet {
            ensure!(!found.is_empty(), "no interface has an address in {subnet}");
            return Ok(found);
        }
        match default_route(&fs::read_to_string("/proc/net/route").unwrap_or_default()) {
            Some(name) => Ok(vec![named(&name)?]),
            None => bail!("there is no default route; choose with --interface or --subnet"),
        }
    }
}

pub(crate) fn default_route(table: &str) -> Option<String> {
    let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let defaults = rows.filter_map(|row| match row[..] {
        [name, "00000000", _, _, _, _, metric, "00000000", ..] => Some((metric.parse::<u32>().ok()?, name)),
        _ => None,
    });
    defaults.min().map(|(_, name)| name.to_owned())
}
