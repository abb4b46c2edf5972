//! `probe send` and `probe reflect`: the two ends of STAMP, by hand.

use std::{
    env,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::{Args, value_parser};
use rootrank_probe::{
    IpNet, Stop,
    stamp::{Binding, DEFAULT_PORT, Key, Reflector, source_for, survey_one},
};

use super::{Delivery, Traffic};
use crate::output;

pub const REPLY_TIMEOUT_MS: u64 = 1000;
const KEY_VARIABLE: &str = "ROOTRANK_PROBE_KEY";

#[derive(Args)]
struct Secret {
    /// Authenticate with the key in this file: 32 or more hex digits [default: $ROOTRANK_PROBE_KEY]
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl Secret {
    fn key(&self) -> Result<Option<Key>> {
        match (&self.key_file, env::var(KEY_VARIABLE)) {
            (Some(path), _) => super::read(path, str::parse).map(Some),
            (None, Ok(text)) => text.parse().map(Some).context(format!("cannot use {KEY_VARIABLE}")),
            (None, Err(_)) => Ok(None),
        }
    }
}

#[derive(Args)]
pub struct Send {
    /// The reflector, as ADDRESS or ADDRESS:PORT
    #[arg(value_parser = socket_address)]
    target: SocketAddr,
    /// The address to send from [default: the route's]
    #[arg(long, value_name = "ADDRESS")]
    from: Option<IpAddr>,
    #[command(flatten)]
    secret: Secret,
    #[command(flatten)]
    traffic: Traffic,
    #[command(flatten)]
    delivery: Delivery,
}

impl Send {
    pub fn run(self, stop: &Stop) -> Result<u8> {
        let (target, round, file) =
            (self.target, self.traffic.round(REPLY_TIMEOUT_MS), self.delivery.target(&[])?);
        let binding = Binding {
            address: self.from.unwrap_or(source_for(target)?),
            interface: None,
            dscp: self.traffic.dscp,
        };
        let address = binding.address;
        let (survey, was_answered) = survey_one(binding, target, self.secret.key()?.as_ref(), round, stop)?;
        if !was_answered {
            output::warn(format_args!(
                "nothing answered at {target}. A reflector that is not running, has another key or does not \
                allow {address} looks just like a dead link"
            ));
        }
        self.delivery.deliver(&survey, file)
    }
}

#[derive(Args)]
pub struct Reflect {
    /// One of this host's addresses, as ADDRESS or ADDRESS:PORT; port 0 takes any
    #[arg(value_parser = socket_address)]
    listen: SocketAddr,
    /// An address or subnet that is answered; needed, like a key, off loopback
    #[arg(long, value_name = "ADDRESS", value_delimiter = ',', value_parser = subnet)]
    allow: Vec<IpNet>,
    /// End after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u64).range(1..=86_400))]
    lifetime: u64,
    /// The DSCP of replies
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = value_parser!(u8).range(..64))]
    dscp: u8,
    #[command(flatten)]
    secret: Secret,
}

impl Reflect {
    pub fn run(mut self, stop: &Stop) -> Result<u8> {
        let binding = Binding { address: self.listen.ip(), interface: None, dscp: self.dscp };
        let reflector = Reflector::bind(&binding, self.listen.port(), self.secret.key()?.as_ref())?;
        if self.allow.is_empty() {
            ensure!(binding.address.is_loopback(), "off loopback, name the senders with --allow");
            self.allow = ["127.0.0.0/8", "::1"].into_iter().map(subnet).collect::<Result<_>>()?;
        }
        reflector.admit(self.allow);
        stop.also_when_orphaned()?;
        output::print(&format!("listening on {}\n", reflector.address()))?;
        reflector.serve(Duration::from_secs(self.lifetime), stop);
        let tally = reflector.tally();
        let answered: u64 = tally.sessions.iter().map(|&(.., count)| u64::from(count)).sum();
        output::print(&format!(
            "answered {answered}, refused {}, too busy for {}\n",
            tally.refused, tally.overflow
        ))?;
        Ok(0)
    }
}

fn socket_address(text: &str) -> Result<SocketAddr> {
    let bare = || text.parse().map(|address| SocketAddr::new(address, DEFAULT_PORT));
    text.parse()
        .or_else(|_| bare())
        .ok()
        .context("expected an address such as 10.0.0.5, 10.0.0.5:862 or [fd00::5]:862")
}

pub fn subnet(text: &str) -> Result<IpNet> {
    let single = || text.parse::<IpAddr>().map(IpNet::from);
    text.parse().or_else(|_| single()).ok().context("expected an address, or a subnet such as 10.0.0.0/16")
}
