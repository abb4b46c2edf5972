//! Which switch a host hangs on, from files and tools that sites already have.

use std::{
    collections::{BTreeMap, HashMap},
    net::IpAddr,
};

use rootrank_facts::hostlist;

use crate::Malformed;

/// The leaf of each host in Slurm's `topology.conf`. A block counts as a leaf.
pub fn slurm(text: &str) -> Result<HashMap<String, String>, Malformed> {
    let mut leaves = HashMap::new();
    let joined = text.replace("\\\r\n", "").replace("\\\n", "");
    for line in content(&joined) {
        let value = |key: &str| {
            let mut fields = line.split_whitespace().filter_map(|field| field.split_once('='));
            fields.find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.trim_matches('"'))
        };
        // `scontrol show topology` lists the nodes of the higher switches too.
        if value("Switches").is_some() {
            continue;
        }
        let (Some(switch), Some(nodes)) = (value("SwitchName").or(value("BlockName")), value("Nodes")) else {
            continue;
        };
        let hosts = hostlist::expand(nodes).filter(|hosts| leaves.len() + hosts.len() <= hostlist::MAX_HOSTS);
        for host in hosts.ok_or_else(|| Malformed(format!("the nodes of {switch} are no host list")))? {
            leaves.entry(host).or_insert_with(|| switch.to_owned());
        }
    }
    if leaves.is_empty() {
        return Err(Malformed("no line has SwitchName= or BlockName= together with Nodes=".into()));
    }
    Ok(leaves)
}

/// Lines of `ADDRESS NAME`, as in `/etc/hosts`.
pub fn switch_names(text: &str) -> Result<BTreeMap<IpAddr, String>, Malformed> {
    let entry = |line: &str| {
        let mut words = line.split_whitespace();
        Some((words.next()?.parse().ok()?, words.next()?.to_owned()))
    };
    content(text)
        .map(|line| entry(line).ok_or_else(|| Malformed(format!("`{line}` is not an address and a name"))))
        .collect()
}

/// The neighbour in the output of `lldptool -t -n` or `hccn_tool -lldp -g`: its name, or else its chassis.
pub fn lldp_neighbour(text: &str) -> Option<String> {
    let under = |heading: &str| {
        let value = text.lines().map(str::trim).skip_while(|line| *line != heading).nth(1)?;
        (!value.is_empty() && !value.ends_with(" TLV")).then_some(value)
    };
    let chassis = || under("Chassis ID TLV").map(|value| value.split_once(": ").map_or(value, |(_, id)| id));
    under("System Name TLV").or_else(chassis).map(str::to_owned)
}

fn content(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    lines.map(|line| line.split('#').next().unwrap_or_default().trim()).filter(|line| !line.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slurm_switches_and_blocks_are_leaves() {
        let text = "# site\r\nSwitchName=up Level=1 Nodes=n0 Switches=s0\r\n\
            switchname=s0 NODES=n[0-1],\\\r\nn7 LinkSpeed=9 # x\r\n\
            SwitchName=top Switches=s[0-1]\r\nBlockName=b1 Nodes=m1\r\n";
        let leaves: BTreeMap<_, _> = slurm(text).unwrap().into_iter().collect();
        assert_eq!(format!("{leaves:?}"), r#"{"m1": "b1", "n0": "s0", "n1": "s0", "n7": "s0"}"#);
        assert!(slurm("SwitchName=s0 Nodes=n[1-").is_err() && slurm("- topology: x").is_err());
    }

    #[test]
    fn a_neighbour_without_a_name_goes_by_its_chassis() {
        let chassis = "Chassis ID TLV\n\tMAC: 02:00:00:00:00:07\nPort ID TLV\n\tIfname: 400GE1/0/3\n";
        assert_eq!(lldp_neighbour(chassis).unwrap(), "02:00:00:00:00:07");
        assert_eq!(lldp_neighbour(&format!("{chassis}System Name TLV\n\tleaf-7\n")).unwrap(), "leaf-7");
        assert_eq!(lldp_neighbour("link is down"), None);
    }

    #[test]
    fn switch_names_need_an_address_first() {
        assert_eq!(switch_names("10.0.0.1 s1 alias\n").unwrap()[&IpAddr::from([10, 0, 0, 1])], "s1");
        assert!(switch_names("s1 10.0.0.1").is_err());
    }
}
