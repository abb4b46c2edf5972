//! This machine's cards. Users, rank tables and `hccn.conf` count them physically; RPing counts logically.

use std::{collections::BTreeMap, env, fs, path::PathBuf};

use anyhow::{Context, Result};
use rootrank_fabric::{rank_table::Server, topology};

use crate::{host_name, interfaces, tool};

const CANN_ROOTS: [&str; 2] = ["/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest"];
pub const SOURCE_CANN: &str = "run `source /usr/local/Ascend/cann/set_env.sh`, or with an older CANN \
    `source /usr/local/Ascend/ascend-toolkit/set_env.sh`";

pub struct Machine {
    /// Empty if `npu-smi` is missing; the two counts are then taken to agree.
    logical_ids: BTreeMap<u32, u32>,
    configured: BTreeMap<u32, String>,
}

impl Machine {
    pub fn look() -> Self {
        let path = env::var_os("ROOTRANK_HCCN_CONF").unwrap_or("/etc/hccn.conf".into());
        Self {
            logical_ids: logical_ids(&tool::output("npu-smi", &["info", "-m"]).unwrap_or_default()),
            configured: configured(&fs::read_to_string(path).unwrap_or_default()),
        }
    }

    pub fn devices(&self) -> Vec<u32> {
        match self.logical_ids.is_empty() {
            true => self.configured.keys().copied().collect(),
            false => self.logical_ids.keys().copied().collect(),
        }
    }

    pub fn logical_id(&self, device: u32) -> Result<u32> {
        let listed = self.logical_ids.get(&device).copied();
        listed.or(self.logical_ids.is_empty().then_some(device)).context("`npu-smi info -m` does not list it")
    }

    pub fn address(&self, device: u32) -> Result<String> {
        let asked = || {
            let printed = tool::output("hccn_tool", &["-i", &device.to_string(), "-ip", "-g"])?;
            printed.lines().find_map(|line| Some(line.trim().strip_prefix("ipaddr:")?.trim().to_owned()))
        };
        let found = self.configured.get(&device).cloned().or_else(asked);
        found.context("neither /etc/hccn.conf nor `hccn_tool` has its address; give --rank-table")
    }

    pub fn leaf(&self, device: u32) -> Option<String> {
        topology::lldp_neighbour(&tool::output("hccn_tool", &["-i", &device.to_string(), "-lldp", "-g"])?)
    }
}

/// One of CANN's libraries, if it is in a usual place.
pub fn library(file: &str) -> Option<PathBuf> {
    let roots =
        env::var_os("ASCEND_HOME_PATH").map(PathBuf::from).into_iter().chain(CANN_ROOTS.map(PathBuf::from));
    roots.map(|root| root.join("lib64").join(file)).find(|path| path.exists())
}

/// The only server of a rank table, or the one that has this machine's name or address.
pub fn own_server(servers: &[Server]) -> Option<&Server> {
    let addresses =
        interfaces::addresses().unwrap_or_default().into_iter().map(|(_, address)| address.to_string());
    let names: Vec<_> = addresses.chain([host_name()]).collect();
    servers.iter().find(|server| servers.len() == 1 || names.contains(&server.id))
}

pub(crate) fn configured(text: &str) -> BTreeMap<u32, String> {
    let entry = |line: &str| {
        let (device, address) = line.trim().strip_prefix("address_")?.split_once('=')?;
        Some((device.trim().parse().ok()?, address.trim().to_owned()))
    };
    text.lines().filter_map(entry).collect()
}

/// The columns differ between generations: a logical id, a physical id, or both.
pub(crate) fn logical_ids(listing: &str) -> BTreeMap<u32, u32> {
    let mut lines = listing.lines().skip_while(|line| !line.contains("NPU ID"));
    let head: Vec<_> = lines.next().unwrap_or_default().split_inclusive("ID").map(str::trim).collect();
    let rows: Vec<Vec<_>> = lines.map(|line| line.split_whitespace().collect()).collect();
    let column = |title: &str| {
        let at = head.iter().position(|name| *name == title)?;
        Some(rows.iter().map(|row| row.get(at)?.parse::<u32>().ok()).collect::<Vec<_>>())
    };
    let pairs = |physical: Vec<Option<u32>>, logical: Vec<Option<u32>>| -> BTreeMap<_, _> {
        physical.into_iter().zip(logical).filter_map(|(physical, logical)| physical.zip(logical)).collect()
    };
    match (column("Chip Phy-ID"), column("Chip Logic ID")) {
        (Some(physical), Some(logical)) => pairs(physical, logical),
        (Some(physical), None) => pairs(physical.clone(), physical).into_keys().zip(0..).collect(),
        (None, Some(logical)) => {
            let (by_card, by_chip) = (
                pairs(column("NPU ID").unwrap_or_default(), logical.clone()),
                pairs(logical.clone(), logical),
            );
            // A card's number is its chip's only where it has one chip.
            if by_card.len() == by_chip.len() { by_card } else { by_chip }
        }
        (None, None) => BTreeMap::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_generation_of_the_listing_maps_physical_to_logical() {
        for (listing, expected) in [
            (
                "NPU ID  Chip ID  Chip Logic ID  Chip Name\n4 0 0 Ascend 910B\n4 1 - Mcu\n6 0 1 Ascend 910B",
                [4, 6],
            ),
            ("NPU ID  Chip ID  Chip Logic ID  Chip Name\n3 0 0 Ascend 910\n3 1 1 Ascend 910", [0, 1]),
            (
                "NPU ID Chip ID Chip Logic ID Chip Phy-ID Chip Name\n7 0 0 14 A\n7 1 1 15 A\n7 2 - - Mcu",
                [14, 15],
            ),
            ("NPU ID  Slot ID  Chip ID  Chip Phy-ID  Chip Name\n7 42 0 7 A\n2 41 0 2 A\n", [2, 7]),
        ] {
            assert_eq!(logical_ids(listing), expected.into_iter().zip(0..).collect(), "{listing}");
        }
    }
}
