//! The options that every use of RPing shares.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::{Args, value_parser};
use rootrank_fabric::rank_table::{self, Server};
use rootrank_probe::rping::{DEFAULT_PORT, PAYLOAD_BYTES, Settings};

pub const REPLY_TIMEOUT_MS: u64 = 100;

#[derive(Args)]
#[command(next_help_heading = "RPing")]
pub struct Cards {
    /// Take the cards' addresses from a rank table [default: /etc/hccn.conf, or hccn_tool]
    #[arg(long, value_name = "FILE")]
    rank_table: Option<PathBuf>,
    /// The TCP port on which each card listens for set-up
    #[arg(long, value_name = "PORT", default_value_t = DEFAULT_PORT, value_parser = value_parser!(u16).range(1..))]
    rping_port: u16,
    /// The service level, which must match the priority that has PFC
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u8).range(..8))]
    sl: u8,
    /// The traffic class: four times the DSCP
    #[arg(long, value_name = "N", default_value_t = 132)]
    tc: u8,
    /// The size of a packet's payload
    #[arg(long, value_name = "BYTES", default_value_t = 12, value_parser = value_parser!(u16).range(PAYLOAD_BYTES))]
    payload: u16,
    /// How long to try to connect to a target. CANN before 9.0 always tries for 120 s
    #[arg(long, value_name = "MS", default_value_t = 5000, value_parser = value_parser!(u64).range(1..=3_600_000))]
    connect_timeout: u64,
    /// How long one call into CANN may take
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u64).range(1..=3600))]
    call_timeout: u64,
}

impl Cards {
    pub fn settings(&self, most_packets: u32) -> Settings {
        Settings {
            port: self.rping_port,
            service_level: self.sl,
            traffic_class: self.tc,
            payload_bytes: self.payload,
            most_packets,
            connect_timeout: Duration::from_millis(self.connect_timeout),
            call_timeout: Duration::from_secs(self.call_timeout),
        }
    }

    /// Empty without a rank table.
    pub fn servers(&self) -> Result<Vec<Server>> {
        self.rank_table.as_deref().map_or(Ok(Vec::new()), |path| super::read(path, rank_table::parse))
    }
}
