//! `npu_info_before.txt` and `npu_info_after.txt`: `hccn_tool` and `npu-smi` commands with their output.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use rootrank_facts::{Arrange, Fact, Fault, Says, Stream, Time};

use crate::{
    base_name,
    files::port_transcript::{Command, Transcript, is_command},
    text::numbered::Row,
};

/// A link drops for a moment whenever its port is set up.
const BRIEF_OUTAGE_SECONDS: f64 = 5.0;
/// These boards have no optical modules.
const BOARDS_WITHOUT_OPTICS: [&str; 4] = ["0x30", "0x31", "0x32", "0x34"];
const UNHEALTHY: [&str; 4] = ["Socket failed", "Receive timeout", "Unreachable", "Detect ip set"];
/// The share of its rated memory that a sound card shows.
const LEAST_MEMORY: f64 = 0.95;

pub fn is_check(name: &str, head: &str) -> bool {
    let mut lines =
        head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("Datetime:"));
    if base_name(name).starts_with("npu_info_") {
        return lines.any(is_command);
    }
    lines.next().is_some_and(|line| line.starts_with("/usr/") && is_command(line))
}

/// One stream for each card, then one for the host. `before` is the same check from before the job.
pub fn read(text: &str, before: Option<&str>) -> Vec<Stream> {
    let (now, before) = (Transcript::new(text), Transcript::new(before.unwrap_or_default()));
    let mut cards: BTreeMap<u32, Stream> = BTreeMap::new();
    let mut host = Stream { first: before.time.or(now.time), last: now.time, ..Stream::default() };
    for command in now.commands.values() {
        let earlier = before.find(command.device, command.topic);
        let check = Check { now: &now, command, earlier };
        if let Some(device) = command.device {
            let card = cards.entry(device).or_default();
            let was_over = |fact: &Fact| ended(fact).zip(before.time).is_some_and(|(end, start)| end < start);
            card.facts.extend(check.card_faults().into_iter().filter(|fact| !was_over(fact)));
            card.who.ports.extend(addresses(command));
            card.who.bus = card.who.bus.take().or(now.bus(device));
        } else {
            host.facts.extend(version(command).into_iter().chain(check.driver()));
        }
    }
    let owners: BTreeMap<_, _> =
        before.commands.keys().filter_map(|&(device, _)| Some((before.bus(device?)?, device?))).collect();
    for (bus, fact) in vanished(&now, &before) {
        let stream = owners.get(&bus).map_or(&mut host, |&device| cards.entry(device).or_default());
        stream.facts.push(fact);
    }
    for (&device, card) in &mut cards {
        card.who.device = Some(device);
    }
    let mut streams: Vec<_> = cards.into_values().chain([host]).collect();
    streams.iter_mut().for_each(|stream| stream.facts.arrange_by_key(|fact| fact.line));
    streams
}

/// The check from before the job. An outage that it shows to be over is not the job's.
pub fn read_before(text: &str) -> Vec<Stream> {
    let mut streams = read(text, None);
    streams.iter_mut().for_each(|stream| stream.facts.retain(|fact| ended(fact).is_none()));
    streams
}

fn ended(fact: &Fact) -> Option<Time> {
    if let Says::Fault(fault) = &fact.says { fault.until } else { None }
}

struct Check<'a> {
    now: &'a Transcript<'a>,
    command: &'a Command<'a>,
    earlier: Option<&'a Command<'a>>,
}

impl Check<'_> {
    fn card_faults(&self) -> Vec<Fact> {
        let command = self.command;
        let (rule, row) = match command.topic {
            "link_stat" => return outages(command),
            "optical" => return self.optics(),
            "health" => return self.events(),
            "stat" => return self.grown_counters(),
            "fec" => ("no-fec", command.line_with("no FEC mode")),
            "net_health" => ("net-unhealthy", UNHEALTHY.iter().find_map(|state| command.line_with(state))),
            "usages" => ("hbm-shrunk", self.shrunken_memory()),
            "ip" => {
                let has_none = command.value("ipaddr").or(command.value("ipv6_address")).is_none();
                ("no-address", (has_none && command.complete).then_some(command.line))
            }
            // Collecting scripts also ask for cards that were never there.
            "board" | "chip" => {
                let was_valid =
                    self.earlier.is_some_and(|earlier| earlier.line_with("Invalid card id").is_none());
                ("invalid-card", command.line_with("Invalid card id").filter(|_| was_valid))
            }
            _ => return Vec::new(),
        };
        Vec::from_iter(row.map(|row| self.fault(row, rule)))
    }

    fn fault(&self, row: Row, rule: &str) -> Fact {
        row.fault(&format!("npu-check.{rule}"), self.now.time)
    }

    fn coded_fault(&self, row: Row, rule: String, code: String) -> Fact {
        row.fault_with(Fault { rule, code: Some(code), ..Fault::default() }, self.now.time)
    }

    fn driver(&self) -> Option<Fact> {
        let command = self.command;
        (command.topic == "overview" && command.complete && command.line_with("Version:").is_none())
            .then(|| self.fault(command.output.first().copied().unwrap_or(command.line), "no-driver"))
    }

    fn board(&self, field: &str) -> Option<&str> {
        self.now.board(self.command.device?, field)
    }

    fn optics(&self) -> Vec<Fact> {
        if self.board("Board ID").is_some_and(|board| BOARDS_WITHOUT_OPTICS.contains(&board)) {
            return Vec::new();
        }
        let milliwatts = |value: &str| value.strip_suffix("mW")?.trim().parse::<f64>().ok();
        let limits = ["Tx", "Rx"].map(|way| {
            let limit = |end| milliwatts(self.command.value(&format!("{way}Power {end} Thres"))?);
            (format!("{way} Power"), limit("Low").zip(limit("High")))
        });
        let out_of_range = |name: &str, value: &str| {
            let range = limits.iter().find(|(way, _)| name.starts_with(way)).and_then(|(_, range)| *range);
            range.zip(milliwatts(value)).is_some_and(|((low, high), power)| power < low || power > high)
        };
        let is_set =
            |flag: &str| flag.strip_prefix("0x").is_some_and(|bits| bits.bytes().any(|bit| bit != b'0'));
        let mut first_rows = BTreeMap::new();
        for (row, name, value) in self.command.fields() {
            let rule = match name {
                "present" if value == "not present" => "optics-absent",
                "Tx Los Flag" | "Rx Los Flag" if is_set(value) => "optics-signal-lost",
                "Tx LoL Flag" | "Rx LoL Flag" if is_set(value) => "optics-lock-lost",
                _ if out_of_range(name, value) => "optics-power",
                _ => continue,
            };
            first_rows.entry(rule).or_insert(row);
        }
        first_rows.into_iter().map(|(rule, row)| self.fault(row, rule)).collect()
    }

    fn shrunken_memory(&self) -> Option<Row<'_>> {
        let rated = match self.board("Chip Name")? {
            "910B1" | "910B2" | "910B3" => 65536.0,
            "910A" | "910B" | "910B4" | "910ProA" | "910ProB" => 32768.0,
            name if name.starts_with("Ascend910_939") => 65536.0,
            _ => return None,
        };
        let (row, _, size) = self.command.fields().find(|&(_, name, _)| name == "HBM Capacity(MB)")?;
        (size.parse::<f64>().ok()? < rated * LEAST_MEMORY && self.command.complete).then_some(row)
    }

    fn events(&self) -> Vec<Fact> {
        let old = self.earlier.map(health_codes).unwrap_or_default();
        let new = health_codes(self.command).into_iter().filter(|(code, _)| !old.contains_key(code));
        new.map(|(code, row)| self.coded_fault(row, format!("npu.event.{code:08x}"), format!("0x{code:08X}")))
            .collect()
    }

    fn grown_counters(&self) -> Vec<Fact> {
        let old: BTreeMap<_, u64> = (self.earlier.iter().flat_map(|earlier| earlier.fields()))
            .filter_map(|(_, name, value)| Some((name, value.parse().ok()?)))
            .collect();
        let grew = |name, value: &str| {
            old.get(name).is_some_and(|&old| value.parse().is_ok_and(|new: u64| new > old))
        };
        (self.command.fields())
            .filter(|&(_, name, value)| {
                (name.contains("_err_") || name.contains("_bad_pkt")) && grew(name, value)
            })
            .map(|(row, name, _)| self.coded_fault(row, "npu-check.error-counters".into(), name.into()))
            .collect()
    }
}

fn health_codes<'a>(command: &Command<'a>) -> BTreeMap<u32, Row<'a>> {
    let lists = command.fields().filter(|&(_, name, _)| name == "Error Code");
    let words = lists.flat_map(|(row, _, list)| list.split([' ', ',']).map(move |word| (word, row)));
    let codes = words
        .filter_map(|(word, row)| Some((u32::from_str_radix(word.trim_start_matches("0x"), 16).ok()?, row)));
    codes.filter(|&(code, _)| code != 0).collect()
}

fn addresses(command: &Command) -> Vec<String> {
    let values = ["ipaddr", "ipv6_address"].into_iter().filter_map(|name| command.value(name));
    let is_address = |value: &&str| value.parse::<IpAddr>().is_ok_and(|address| !address.is_unspecified());
    values.filter(|_| command.topic == "ip").filter(is_address).map(String::from).collect()
}

fn outages(command: &Command) -> Vec<Fact> {
    let mut facts = Vec::new();
    let mut came_up = None;
    // The newest record comes first.
    for &row in &command.output {
        let Some((stamp, state)) = row.text.split_once("LINK ") else { continue };
        let Some(time) = stamp.rsplit(']').next().and_then(calendar_time) else { continue };
        if state.trim() == "UP" {
            came_up = Some(time);
        } else if state.trim() == "DOWN" && came_up.is_none_or(|up| up.since(time) > BRIEF_OUTAGE_SECONDS) {
            let fault = Fault { rule: "npu-check.link-down".into(), until: came_up, ..Fault::default() };
            facts.push(row.fault_with(fault, Some(time)));
        }
    }
    facts
}

/// `Tue Aug  1 14:44:40 2022`
fn calendar_time(text: &str) -> Option<Time> {
    let [_, month, day, clock, year] = text.split_ascii_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let month =
        "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(' ').position(|name| name == month)? + 1;
    format!("{year}-{month:02}-{day:0>2} {clock}").parse().ok()
}

/// The PCI addresses of the cards that are gone. Addresses can change, as after a reboot; then only the count tells.
fn vanished(now: &Transcript, before: &Transcript) -> Vec<(String, Fact)> {
    let buses = |command: &Command| -> BTreeSet<String> {
        let cards = command.output.iter().filter(|row| row.text.contains("accelerators"));
        let slots = cards.filter_map(|row| Some(row.text.trim().split_once('.')?.0.to_ascii_lowercase()));
        slots.map(|slot| if slot.len() == 5 { format!("0000:{slot}") } else { slot }).collect()
    };
    let (Some(listed), Some(earlier)) = (now.find(None, "lspci"), before.find(None, "lspci")) else {
        return Vec::new();
    };
    let (before, after) = (buses(earlier), buses(listed));
    if !listed.complete || after.len() >= before.len() {
        return Vec::new();
    }
    let gone = |bus: Option<&String>| {
        let fault = Fault { rule: "npu-check.card-gone".into(), code: bus.cloned(), ..Fault::default() };
        (bus.cloned().unwrap_or_default(), listed.line.fault_with(fault, now.time))
    };
    if after.is_subset(&before) {
        before.difference(&after).map(Some).map(gone).collect()
    } else {
        vec![gone(None)]
    }
}

fn version(command: &Command) -> Option<Fact> {
    let files = [
        ("/driver/version.info", "driver"),
        ("/firmware/version.info", "firmware"),
        ("toolkit_install.info", "toolkit"),
        ("nnae_install.info", "nnae"),
    ];
    let file = files.iter().find(|(path, _)| command.topic.ends_with(path));
    command.output.iter().find_map(|row| {
        let (name, version) = row.text.trim().split_once(['=', ' '])?;
        let component = match file {
            Some((_, component)) if name.eq_ignore_ascii_case("version") => component,
            None if command.topic.starts_with("pip")
                && ["torch", "torch-npu", "torch_npu", "mindspore"].contains(&name) =>
            {
                name
            }
            _ => return None,
        };
        let version = version.split_whitespace().next()?.into();
        Some(row.says(Says::Version { component: component.replace('-', "_").into(), version }))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(text: &str, before: Option<&str>) -> Vec<String> {
        let mut found = Vec::new();
        for stream in read(text, before) {
            for fact in &stream.facts {
                if let Says::Fault(fault) = &fact.says {
                    let place = stream.who.device.map_or("host".into(), |device| device.to_string());
                    found.push(format!("{place} {}", fault.rule.trim_start_matches("npu-check.")));
                }
            }
        }
        found
    }

    const BEFORE: &str = "Datetime: 2026-03-02 10:00:00.5
/usr/local/bin/npu-smi info
| npu-smi 24.1   Version: 24.1 |
/usr/bin/hccn_tool -i 1 -ip -g
ipaddr:192.0.2.11
/usr/bin/hccn_tool -i 1 -stat -g
roce_rx_err_pkt_num:3
roce_rx_all_pkt_num:100
/usr/local/bin/npu-smi info -i 1 -c 0 -t board
    Chip Name     : 910B3
    PCIe Bus Info : 0000:C1:00.0
/usr/local/bin/npu-smi info -i 1 -t usages
    HBM Capacity(MB) : 65536
/usr/local/bin/npu-smi info -i 1 -c 0 -t health
    Error Code : 80E01801
/usr/local/bin/npu-smi info -i 2 -t board
    NPU ID : 2
lspci | grep acce
c1:00.0 Processing accelerators: Device d802
cat /usr/local/Ascend/driver/version.info
Version=24.1.0
";

    #[test]
    fn an_unchanged_host_has_identities_and_no_faults() {
        assert!(is_check("a/npu_info_after.txt", BEFORE) && !is_check("train.log", "step 1\nlspci | grep x"));
        assert_eq!(faults(BEFORE, Some(BEFORE)), [""; 0]);
        let streams = read(BEFORE, None);
        assert_eq!(streams[0].who.ports, ["192.0.2.11"]);
        assert_eq!(streams[0].who.bus.as_deref(), Some("0000:c1:00"));
        let version = Says::Version { component: "driver".into(), version: "24.1.0".into() };
        assert_eq!((&streams[2].facts[0].says, streams[2].facts[0].line), (&version, 21));
    }

    #[test]
    fn changes_are_faults_of_their_card() {
        let after = BEFORE
            .replace("num:3", "num:9")
            .replace("num:100", "num:900")
            .replace("65536", "49152")
            .replace("80E01801", "80E01801 8C084E00")
            .replace("NPU ID : 2", "Invalid card id.")
            .replace("c1:00.0 Processing accelerators: Device d802", "");
        let expected =
            ["1 error-counters", "1 hbm-shrunk", "1 npu.event.8c084e00", "1 card-gone", "2 invalid-card"];
        assert_eq!(faults(&after, Some(BEFORE)), expected);
    }

    #[test]
    fn a_card_at_another_address_is_not_gone() {
        assert_eq!(faults(&BEFORE.replace("c1:00.0 P", "3d:00.0 P"), Some(BEFORE)), [""; 0]);
        let two = BEFORE.replace("c1:00.0 P", "c2:00.0 Processing accelerators: Device d802\nc1:00.0 P");
        assert_eq!(faults(&BEFORE.replace("c1:00.0 P", "3d:00.0 P"), Some(&two)), ["host card-gone"]);
    }

    #[test]
    fn a_cut_file_loses_no_card_and_no_address() {
        for (at, _) in BEFORE.match_indices('\n') {
            assert_eq!(faults(&BEFORE[..at], Some(BEFORE)), [""; 0], "{at}");
        }
    }

    #[test]
    fn port_states_need_no_comparison() {
        let text = "npu-smi info\n\nhccn_tool -i 0 -ip -g\n\nhccn_tool -i 0 -fec -g\nfec mode: no FEC mode
hccn_tool -i 0 -net_health -g\nnet health status: Unreachable\nhccn_tool -i 0 -optical -g\npresent : present
Rx Power0 : 0.01 mW\nRxPower High Thres : 3.5 mW\nRxPower Low Thres : 0.1 mW\nTx Los Flag : 0x0\nRx LoL Flag : 0xf\n";
        let expected =
            ["0 no-address", "0 no-fec", "0 net-unhealthy", "0 optics-power", "0 optics-lock-lost"];
        assert_eq!(faults(text, None), [&expected[..], &["host no-driver"]].concat());
    }

    #[test]
    fn only_lasting_outages_count() {
        let text = "hccn_tool -i 0 -link_stat -g
[devid 0]    Mon Mar  2 12:00:00 2026    LINK DOWN
[devid 0]    Mon Mar  2 11:00:40 2026    LINK UP
[devid 0]    Mon Mar  2 11:00:00 2026    LINK DOWN
[devid 0]    Mon Mar  2 10:00:02 2026    LINK UP
[devid 0]    Mon Mar  2 10:00:00 2026    LINK DOWN";
        let length = |fact: &Fact| match &fact.says {
            Says::Fault(fault) => fault.until.map(|up| up.since(fact.time.unwrap())),
            other => panic!("{other:?}"),
        };
        assert_eq!(read(text, None)[0].facts.iter().map(length).collect::<Vec<_>>(), [None, Some(40.0)]);
        let checked_at = |time| format!("Datetime: 2026-03-02 {time}\n");
        assert_eq!(faults(text, Some(&checked_at("11:00:20"))).len(), 2);
        assert_eq!(faults(text, Some(&checked_at("11:30:00"))).len(), 1);
        assert_eq!(read_before(text)[0].facts.iter().map(length).collect::<Vec<_>>(), [None]);
    }

    #[test]
    fn chips_of_one_card_are_separate_devices() {
        let text = "npu-smi info -m\n 1 0 2 Ascend910\n 1 1 3 Ascend910\n 1 2 - Mcu
npu-smi info -i 1 -c 1 -t health\nError Code : 80E01801\n";
        assert_eq!(faults(text, None), ["3 npu.event.80e01801"]);
        let text =
            "npu-smi info -m\nNPU ID  Slot ID  Chip ID  Chip Phy-ID\n 0 7 0 0 Ascend950\n 0 7 1 5 Ascend950
npu-smi info -i 0 -c 1 -t health\nError Code : 80E01801\n";
        assert_eq!(faults(text, None), ["5 npu.event.80e01801"]);
    }
}
