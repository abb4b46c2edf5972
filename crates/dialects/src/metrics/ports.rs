//! The counters of network ports: from `hccn_tool`, from the kernel's RDMA devices, or averaged by ascend-fd.

use std::collections::BTreeMap;

use rootrank_facts::{Arrange, Identity, Measure, Measured, PortSample, Series, Time};

use super::{
    Schema,
    cards::{HOST, TIME},
    number_in,
    table::{Column, Flaw, Table},
};

/// Rows are held until their order is known. This is two years of one port.
const MAX_ROWS: usize = 1 << 22;

pub const ROCE: Schema = Schema {
    needs: &[
        TIME,
        &["roce_tx_all_pkt_num"],
        &["roce_rx_all_pkt_num"],
        &["mac_rx_pfc_pkt_num"],
        &["mac_tx_pfc_pkt_num"],
    ],
    is_named: |name| number_in(name, "npu_", "_details").is_some(),
    read: |path, table| {
        let names = [
            "roce_tx_all_pkt_num",
            "roce_rx_all_pkt_num",
            "mac_rx_pfc_pkt_num",
            "mac_tx_pfc_pkt_num",
            "roce_rx_cnp_pkt_num",
            "roce_new_pkt_rty_num",
        ];
        read_counters(table, names.map(|name| table.column(&[name])), number_in(path, "npu_", "_details"))
    },
};

pub const INFINIBAND: Schema = Schema {
    needs: &[TIME, &["port_xmit_packets"], &["port_rcv_packets"]],
    is_named: |name| name.starts_with("rdma_") && name.contains("_details"),
    read: |_, table| {
        let names = [
            "port_xmit_packets",
            "port_rcv_packets",
            "rx_pause",
            "tx_pause",
            "rp_cnp_handled",
            "packet_seq_err",
        ];
        read_counters(table, names.map(|name| table.column(&[name])), None)
    },
};

pub const AVERAGES: Schema = Schema {
    needs: &[&["device_id"], &["t_congestion_index"], &["r_congestion_index"]],
    is_named: |name| name.starts_with("nic_clean"),
    read: read_averages,
};

/// In the order of the fields of [`PortSample`].
type Counters = [f64; 6];

fn read_counters(table: &mut Table, columns: [Column; 6], named_card: Option<u32>) -> Vec<Measure> {
    let (time, host) = (table.column(TIME), table.column(HOST));
    let (card, port) = (table.column(&["npu_index", "dev_id"]), table.column(&["port"]));
    let (mut ports, mut count) = (BTreeMap::<_, Vec<_>>::new(), 0);
    table.each_row(|row| {
        let mut counters = Counters::default();
        for (at, column) in columns.into_iter().enumerate() {
            // A blank stays unknown, and is no reset to 0.
            counters[at] = row.whole(column)?.or((at >= 2).then_some(f64::NAN)).ok_or(Flaw::Gap)?;
        }
        count += 1;
        if count > MAX_ROWS {
            return Err(Flaw::Bad(format!(
                "the file has more than {MAX_ROWS} rows; write one for each port"
            )));
        }
        let key = (
            row.text(host).map(String::from),
            row.index(card)?.or(named_card),
            row.text(port).map(String::from),
        );
        let time = row.time(time)?;
        ports.entry(key).or_default().push((time, counters));
        Ok(())
    });
    let measure = |((host, device, name), rows)| Measure {
        who: Identity { host, device, ..Identity::default() },
        data: Measured::Port { name, series: differences(rows) },
    };
    ports.into_iter().map(measure).collect()
}

/// A counter that falls has wrapped, was reset, or was misread. That interval and the next tell nothing.
fn differences(mut rows: Vec<(Time, Counters)>) -> Series<PortSample> {
    rows.arrange_by_key(|row| row.0);
    let mut fell = false;
    let difference = |pair: &[(Time, Counters)]| {
        let rises: [f32; 6] = std::array::from_fn(|at| (pair[1].1[at] - pair[0].1[at]) as f32);
        let fell_before = std::mem::replace(&mut fell, rises.iter().any(|&rise| rise < 0.0));
        let [sent, received, pauses_received, pauses_sent, notices, resent] = rises.map(|rise| rise.max(0.0));
        let sample = PortSample { sent, received, pauses_received, pauses_sent, notices, resent };
        (!fell && !fell_before).then_some((pair[1].0, sample))
    };
    rows.windows(2).filter_map(difference).collect()
}

fn read_averages(_: &str, table: &mut Table) -> Vec<Measure> {
    let [card, received, sent] =
        ["device_id", "t_congestion_index", "r_congestion_index"].map(|name| table.column(&[name]));
    let mut ports = BTreeMap::new();
    table.each_row(|row| {
        let device = row.text(card).ok_or(Flaw::Gap)?.trim_start_matches("device-").parse::<u16>();
        let average = PortSample {
            sent: 1.0,
            received: 1.0,
            pauses_received: row.number(received)?.ok_or(Flaw::Gap)? as f32,
            pauses_sent: row.number(sent)?.unwrap_or(0.0) as f32,
            ..PortSample::default()
        };
        ports.insert(device.map_err(|_| row.bad(card, "names no card"))?, average);
        Ok(())
    });
    let measure = |(device, average): (u16, _)| Measure {
        who: Identity { device: Some(device.into()), ..Identity::default() },
        data: Measured::PortAverage(average),
    };
    ports.into_iter().map(measure).collect()
}
