//! Joins the names of each host: host name, address, container, node folder, serial number.

use std::{borrow::Cow, net::IpAddr};

use rootrank_facts::{Arrange, Says, Source};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    annexes,
    index::{Logs, Part},
};
use crate::sets::Sets;

/// In the order of preference for showing a host.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Kind {
    /// The machine's own log gave it, so it is no container's.
    Machine,
    Name,
    Folder,
    Container,
    Address,
    Serial,
    /// The folder of its controller or switch.
    Annex,
}

#[derive(Clone, Default)]
pub struct Hosts {
    sets: Sets,
    /// For each item of `sets`, its leader; kept current so that look-ups need no mutation.
    leaders: Vec<usize>,
    /// For each leader, sorted.
    names: Vec<Vec<(Kind, String)>>,
    by_name: FxHashMap<String, usize>,
    /// For each stream, an item of its host.
    of_parts: Vec<Option<u32>>,
    /// Addresses that several hosts call their own, as a container bridge's is.
    pub shared_addresses: FxHashSet<String>,
}

fn is_address(name: &str) -> bool {
    (name.starts_with(|c: char| c.is_ascii_digit()) || name.contains(':')) && name.parse::<IpAddr>().is_ok()
}

/// Host names compare by their first label, without case.
fn key(name: &str) -> Cow<'_, str> {
    let label = name.split_once('.').map_or(name, |(label, _)| label);
    match () {
        _ if is_address(name) => name.into(),
        _ if label.bytes().any(|byte| byte.is_ascii_uppercase()) => label.to_ascii_lowercase().into(),
        _ => label.into(),
    }
}

impl Hosts {
    pub fn new(logs: &Logs) -> Self {
        let mut hosts = Self { shared_addresses: shared_addresses(logs), ..Self::default() };
        let mut with_serial = Vec::new();
        let mut named = Vec::new();
        for part in &logs.parts {
            let host = hosts.read_names(*part);
            hosts.of_parts.push(host.map(|host| host as u32));
            named.extend(host.map(|host| (part, host)));
            with_serial.extend(part.stream.who.serial.is_some().then_some(*part));
        }
        named.arrange_by_key(|(part, _)| part.folder);
        let mut folders = vec![None; logs.all.len()];
        let is_annex = annexes::find(logs, &with_serial);
        let mut strays = Vec::new();
        for wanted in [false, true] {
            for (log, &folder) in
                logs.all.iter().zip(&logs.folders).filter(|(_, folder)| is_annex[**folder as usize] == wanted)
            {
                let (Some(node), None) = (&log.node, folders[folder as usize]) else { continue };
                folders[folder as usize] = Some(if wanted {
                    let host = hosts.item_named(node).unwrap_or_else(|| {
                        hosts.names.push(vec![(Kind::Annex, node.to_string())]);
                        strays.push((*log, hosts.names.len() - 1));
                        hosts.sets.add()
                    });
                    (Some(host), false)
                } else {
                    let named = &named[named.partition_point(|(part, _)| part.folder < folder)..];
                    let named = &named[..named.iter().take_while(|(part, _)| part.folder == folder).count()];
                    hosts.read_folder(node, log.folder.starts_with('@'), named)
                });
            }
        }
        let of_file = |hosts: &Self, part: &Part| {
            let (folder, has_job_wide_console) = folders[part.folder as usize].unwrap_or((None, false));
            let is_elsewhere = has_job_wide_console && part.source != Source::Library;
            hosts.named_in_path(&part.log.path, part.source).or(folder.filter(|_| !is_elsewhere))
        };
        for parts in logs.parts.chunk_by(|a, b| a.file == b.file) {
            let default = of_file(&hosts, &parts[0]).map(|host| host as u32);
            for part in parts {
                let host = &mut hosts.of_parts[part.position as usize];
                *host = host.or(default);
            }
        }
        hosts.join_by_serial(&with_serial);
        for (log, host) in strays {
            let has_own = with_serial.iter().any(|part| part.log.folder == log.folder);
            let serial = annexes::serial_beside(logs, &with_serial, log).filter(|_| !has_own);
            if let Some(machine) = serial.and_then(|part| hosts.of_parts[part.position as usize]) {
                hosts.join(host, machine as usize);
            }
        }
        hosts.settle();
        hosts
    }

    fn item_named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).or_else(|| self.by_name.get(&*key(name))).copied()
    }

    fn item(&mut self, kind: Kind, name: &str) -> usize {
        let item = self.item_named(name).unwrap_or_else(|| {
            self.by_name.insert(key(name).into(), self.names.len());
            self.names.push(Vec::new());
            self.sets.add()
        });
        let leader = self.sets.find(item);
        if !self.names[leader].iter().any(|known| known.0 == kind && known.1 == name) {
            self.names[leader].push((kind, name.into()));
        }
        leader
    }

    fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        let leader = self.sets.join(a, b);
        if a != b {
            let moved = std::mem::take(&mut self.names[a.max(b)]);
            self.names[leader].extend(moved);
        }
        leader
    }

    fn read_names(&mut self, part: Part) -> Option<usize> {
        let who = &part.stream.who;
        let kind = |name| match part.source {
            _ if is_address(name) => Kind::Address,
            Source::Kernel => Kind::Machine,
            _ if part.stream.of_host => Kind::Machine,
            _ => Kind::Name,
        };
        let address = who.address.as_ref().filter(|address| !self.shared_addresses.contains(*address));
        let names = [
            who.host.as_ref().map(|name| (kind(name), name)),
            address.map(|name| (Kind::Address, name)),
            who.container.as_ref().map(|name| (Kind::Container, name)),
        ];
        let mut items =
            names.map(|name| name.map(|(kind, name)| self.item(kind, name))).into_iter().flatten();
        // A launcher's pod speaks of other hosts under its own label.
        if part.stream.speaks { items.reduce(|a, b| self.join(a, b)) } else { items.next() }
    }

    /// The host of a node's folder, and whether its console speaks for several hosts.
    /// A name `is_given` if the user or the scheduler gave it for the node.
    fn read_folder(&mut self, name: &str, is_given: bool, named: &[(&Part, usize)]) -> (Option<usize>, bool) {
        let mut distinct = |is_wanted: &dyn Fn(&Part) -> bool| {
            let mut hosts =
                named.iter().filter(|(part, _)| is_wanted(part)).map(|&(_, host)| self.sets.find(host));
            let first = hosts.next();
            let has_several = hosts.any(|host| Some(host) != first);
            (has_several, first.filter(|_| !has_several))
        };
        let library = distinct(&|part| part.source == Source::Library && part.stream.speaks);
        let console = distinct(&|part| {
            part.source == Source::Console && (part.stream.speaks || part.stream.who.host.is_some())
        });
        let kernel = distinct(&|part| part.source == Source::Kernel);
        let inference = distinct(&|part| part.source == Source::Inference);
        if library.0 {
            return (None, true);
        }
        self.names.push(vec![(
            if is_given && !is_address(name) { Kind::Machine } else { Kind::Folder },
            name.into(),
        )]);
        let mut host = self.sets.add();
        for known in
            [library.1, inference.1, console.1, kernel.1.filter(|_| !console.0 || library.1.is_some())]
                .into_iter()
                .flatten()
        {
            host = self.join(host, known);
        }
        if !name.is_empty() {
            match self.item_named(name) {
                Some(namesake) if self.can_be_one(host, namesake) => host = self.join(host, namesake),
                Some(_) => {}
                None => drop(self.by_name.insert(key(name).into(), host)),
            }
        }
        let is_namesake =
            self.names[host].iter().any(|known| known.0 != Kind::Folder && key(&known.1) == key(name));
        (Some(host), console.0 && !is_namesake)
    }

    /// `n1/train.log`, `n1.dmesg`, `dmesg-n1.txt`.
    fn named_in_path(&self, path: &str, source: Source) -> Option<usize> {
        if !matches!(source, Source::Console | Source::Kernel) {
            return None;
        }
        let mut parts = path.rsplit(rootrank_facts::paths::SEPARATORS);
        let (file, folder) = (parts.next()?, parts.next());
        let known = |name: &str| self.item_named(name);
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        let mut endings = stem.match_indices(['-', '_', '.']).map(|(at, _)| &stem[at + 1..]);
        let is_name = |&host: &usize| {
            self.names[host].iter().all(|known| known.0 != Kind::Folder) || source != Source::Console
        };
        match source {
            Source::Console => known(stem).filter(is_name).or_else(|| known(folder?)),
            _ => known(stem).or_else(|| endings.find_map(known)),
        }
    }

    /// A controller's and a switch's logs name their machine only by a serial number.
    fn join_by_serial(&mut self, parts: &[Part]) {
        for part in parts {
            let more =
                part.stream.facts.iter().filter_map(|fact| {
                    if let Says::Is(who) = &fact.says { who.serial.as_ref() } else { None }
                });
            for serial in part.stream.who.serial.iter().chain(more) {
                let item = self.item(Kind::Serial, serial);
                self.of_parts[part.position as usize].map(|host| self.join(host as usize, item));
            }
        }
    }

    /// Two hosts that both have a name, or both an address, are two.
    fn can_be_one(&mut self, a: usize, b: usize) -> bool {
        let (a, b) = (self.sets.find(a), self.sets.find(b));
        let has = |host: usize, kind| self.names[host].iter().any(|known| known.0 == kind);
        a == b || [Kind::Name, Kind::Address].into_iter().all(|kind| !has(a, kind) || !has(b, kind))
    }

    /// One process was seen on both. Returns the host if they can be one.
    pub fn identify(&mut self, a: usize, b: usize) -> Option<usize> {
        self.can_be_one(a, b).then(|| self.join(a, b))
    }

    pub fn leader(&mut self, host: usize) -> usize {
        self.sets.find(host)
    }

    /// Must follow any joining.
    pub fn settle(&mut self) {
        self.leaders = (0..self.names.len()).map(|item| self.sets.find(item)).collect();
        for names in &mut self.names {
            names.retain(|known| !known.1.is_empty());
            names.arrange_by(|a, b| (a.0, a.1.len(), &a.1).cmp(&(b.0, b.1.len(), &b.1)));
        }
    }

    pub fn named(&self, name: &str) -> Option<usize> {
        // `n1-ib` is n1 on another network.
        let by_interface = || {
            ["-ib", "-ib0", "-hsn", "-eth", "-opa"]
                .iter()
                .find_map(|ending| self.item_named(key(name).strip_suffix(ending)?))
        };
        self.item_named(name).or_else(by_interface).map(|item| self.leaders[item])
    }

    /// What a host that was met before the last joining has become.
    pub fn settled(&self, host: usize) -> usize {
        self.leaders[host]
    }

    pub fn of(&self, part: Part) -> Option<usize> {
        self.of_parts[part.position as usize].map(|item| self.leaders[item as usize])
    }

    /// Empty for a folder that has no name.
    pub fn name(&self, host: usize) -> &str {
        self.names[host].first().map_or("", |known| &known.1)
    }

    pub fn aliases(&self, host: usize) -> Vec<String> {
        let mut aliases: Vec<String> = Vec::new();
        for (kind, name) in &self.names[host] {
            if *kind != Kind::Annex && name != self.name(host) && !aliases.contains(name) {
                aliases.push(name.clone());
            }
        }
        aliases
    }

    /// Whether the logs reveal the host, and not only a folder.
    pub fn is_revealed(&self, host: usize) -> bool {
        self.names[host].iter().any(|known| !matches!(known.0, Kind::Folder | Kind::Annex))
    }

    /// A name that a scheduler knows: no folder, address, pod or container.
    pub fn scheduler_name(&self, host: usize) -> Option<String> {
        let names = &self.names[host];
        let is_pod = |name: &str| is_like_a_pod(name) || names.iter().any(|known| known.0 == Kind::Container);
        let known = names.iter().find(|(kind, name)| {
            is_safe(name) && (*kind == Kind::Machine || (*kind == Kind::Name && !is_pod(name)))
        })?;
        known.1.split('.').next().map(Into::into)
    }
}

fn is_like_a_pod(name: &str) -> bool {
    let is_docker_id = name.len() == 12 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_docker_id || ["-worker-", "-master-", "-launcher", "-default-"].iter().any(|role| name.contains(role))
}

fn is_safe(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
}

/// The scheduler's name for a host of which only this name is known.
pub fn plain_name(name: &str) -> Option<String> {
    name.split('.')
        .next()
        .filter(|_| is_safe(name) && !is_like_a_pod(name) && !is_address(name))
        .map(Into::into)
}

fn shared_addresses(logs: &Logs) -> FxHashSet<String> {
    let mut owners = FxHashMap::default();
    let mut shared = FxHashSet::default();
    for part in logs.parts.iter().filter(|part| part.stream.speaks) {
        let who = &part.stream.who;
        let Some(address) = &who.address else { continue };
        // The folders of two jobs may have different names for one node, so there only addresses that route nowhere count.
        let is_local = address.starts_with("127.") || address.starts_with("172.17.");
        let owner = who
            .host
            .as_deref()
            .map(|name| (true, name))
            .or(is_local.then_some((false, part.log.folder.as_str())));
        if let Some((is_name, owner)) = owner.filter(|owner| !is_address(owner.1))
            && *owners.entry((address, is_name)).or_insert(owner) != owner
        {
            shared.insert(address.clone());
        }
    }
    shared
}
