//! Ascend cards: their clocks from `npu-smi`, and their port counters from `hccn_tool`.

use std::{fs, io};

use rootrank_facts::Arrange;

use super::{
    Options, Sensor, Stop,
    journal::{Journals, Row, cell, now},
    tool::{Tool, fields},
};

/// Columns, and the fields of `npu-smi info -t common` that fill them.
const COMMON: [(&str, &str); 6] = [
    ("hbm_rate", "HBM Usage Rate(%)"),
    ("aicore_rate", "Aicore Usage Rate(%)"),
    ("rated_freq", "Aicore Freq(MHZ)"),
    ("freq", "Aicore curFreq(MHZ)"),
    ("temp", "Temperature(C)"),
    ("power", "NPU Real-time Power(W)"),
];

/// `npu-smi` counts boards and the chips on each; everything else counts devices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Chip {
    pub board: u32,
    pub chip: u32,
    pub device: u32,
}

pub struct Node {
    pub npu_smi: Option<Tool>,
    pub hccn_tool: Option<Tool>,
    pub chips: Vec<Chip>,
}

impl Node {
    pub fn find(options: &Options) -> Self {
        let mut npu_smi = Tool::find("npu-smi", Some("/usr/local/bin"), options.tool_timeout);
        let hccn_tool = Tool::find("hccn_tool", Some("/usr/local/Ascend/driver/tools"), options.tool_timeout);
        let mapping = npu_smi.as_mut().map(|tool| tool.ask("info -m", &Stop::default()));
        let mapping =
            mapping.and_then(|asked| asked.inspect_err(|error| (options.warn)(&error.to_string())).ok());
        let chips =
            mapping.map(|table| chips(&table)).filter(|chips| !chips.is_empty()).unwrap_or_else(device_files);
        if chips.is_empty() && (npu_smi.is_some() || hccn_tool.is_some()) {
            (options.warn)("found Ascend tools, but no card");
        }
        Self { npu_smi, hccn_tool, chips }
    }

    /// One for each card and tool, so that a card that hangs its tool hides no other.
    pub fn sensors(&self) -> Vec<Box<dyn Sensor>> {
        let mut sensors: Vec<Box<dyn Sensor>> = Vec::new();
        for board in self.chips.chunk_by(|a, b| a.board == b.board) {
            sensors.extend(
                self.npu_smi.as_ref().map(|tool| Box::new(Clocks(tool.another(), board.into())) as _),
            );
        }
        for chip in &self.chips {
            sensors.extend(
                self.hccn_tool.as_ref().map(|tool| Box::new(Counters(tool.another(), chip.device)) as _),
            );
        }
        sensors
    }
}

/// Reads `npu-smi info -m`. Where each board has one chip, the board's number is the physical one.
pub fn chips(table: &str) -> Vec<Chip> {
    // Ascend 950 puts a slot between the board and the chip.
    let has_slots = table.contains("Slot ID");
    let chip = |line: &str| {
        let mut numbers: Vec<u32> = line.split_whitespace().map_while(|word| word.parse().ok()).collect();
        if has_slots && numbers.len() > 1 {
            numbers.remove(1);
        }
        let ([board, chip, device] | [board, chip, _, device]) = numbers[..] else { return None };
        Some(Chip { board, chip, device })
    };
    let mut chips: Vec<_> = table.lines().filter_map(chip).take(64).collect();
    if chips.iter().all(|chip| chip.chip == 0) {
        chips.iter_mut().for_each(|chip| chip.device = chip.board);
    }
    chips
}

fn device_files() -> Vec<Chip> {
    let names = fs::read_dir("/dev").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let mut devices: Vec<u32> =
        names.filter_map(|name| name.to_str()?.strip_prefix("davinci")?.parse().ok()).collect();
    devices.arrange();
    devices.into_iter().map(|device| Chip { board: device, chip: 0, device }).collect()
}

/// The chips of one board.
struct Clocks(Tool, Vec<Chip>);

impl Sensor for Clocks {
    fn sample(&mut self, journals: &mut Journals, stop: &Stop) -> io::Result<()> {
        let Self(tool, chips) = self;
        let text = tool.ask(&format!("info -t common -i {}", chips[0].board), stop)?;
        chips.iter().try_for_each(|&chip| {
            journals.append(&format!("npu_smi_{}_details.csv", chip.device), clocks(&text, chip)?)
        })
    }
}

/// One chip's part of `npu-smi info -t common`.
pub fn clocks(text: &str, Chip { chip, device, .. }: Chip) -> io::Result<Row> {
    let fields: Vec<_> = fields(text).collect();
    let mut blocks = fields.chunk_by(|_, next| next.0 != "Chip ID");
    let block =
        blocks.find(|block| block[0].0 == "Chip ID" && block[0].1.parse() == Ok(chip)).unwrap_or_default();
    let value = |wanted| {
        Some(block.iter().find(|(name, _)| *name == wanted)?.1).filter(|value| value.parse::<f64>().is_ok())
    };
    value("Aicore curFreq(MHZ)")
        .ok_or_else(|| io::Error::other(format!("npu-smi gives no clock for card {device}")))?;
    let mut row = vec![cell("time", now()), cell("dev_id", device)];
    row.extend(COMMON.map(|(column, field)| cell(column, value(field).unwrap_or_default())));
    Ok(row)
}

struct Counters(Tool, u32);

impl Sensor for Counters {
    fn sample(&mut self, journals: &mut Journals, stop: &Stop) -> io::Result<()> {
        let Self(tool, device) = self;
        let text = tool.ask(&format!("-i {device} -stat -g"), stop)?;
        journals.append(&format!("npu_{device}_details.csv"), counters(&text, *device)?)
    }
}

/// Reads `hccn_tool -stat -g`.
pub fn counters(text: &str, device: u32) -> io::Result<Row> {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let counters = fields(text).filter(|(name, value)| is_name(name) && value.parse::<u64>().is_ok());
    let mut row = vec![cell("timestamp", now())];
    row.extend(counters.map(|(name, value)| cell(name, value)));
    if row.len() == 1 {
        return Err(io::Error::other(format!("hccn_tool gives no counters for card {device}")));
    }
    Ok(row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_numbered_physically_and_controllers_left_out() {
        let devices = |table| Vec::from_iter(chips(table).iter().map(|chip| (chip.board, chip.device)));
        assert_eq!(
            devices("NPU ID  Chip ID\n5 0 0 Ascend 910B3\n5 1 - Mcu\n6 0 1 Ascend 910B3\n"),
            [(5, 5), (6, 6)]
        );
        assert_eq!(devices("1 0 2 Ascend910\n1 1 3 Ascend910\n1 2 - Mcu\n"), [(1, 2), (1, 3)]);
        let slotted = chips("NPU ID  Slot ID  Chip ID  Chip Phy-ID\n4 7 0 4 Ascend950\n");
        assert_eq!(slotted, [Chip { board: 4, chip: 0, device: 4 }]);
    }
}
