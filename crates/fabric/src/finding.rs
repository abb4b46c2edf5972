//! What is concluded from a survey.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Conclusion {
    pub status: Status,
    pub findings: Vec<Finding>,
    pub sensitivity: Option<Sensitivity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Clean,
    Faulty,
    /// The first round lost packets, and the second did not.
    Transient,
    /// Nothing was found, but some or all of the network was not measured.
    Incomplete,
}

/// The least loss, as a fraction, that would have cost a packet with 99% confidence.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sensitivity {
    /// At the port that saw the fewest probes.
    pub at_a_nic: f64,
    /// On a path that only one flow took.
    pub on_one_path: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub place: Place,
    /// Other places that explain the same losses as well.
    pub alternatives: Vec<Place>,
    pub symptom: Symptom,
    /// The fraction lost of the packets that crossed it.
    pub loss: f64,
    /// How many flows crossed it, counting each known direction as one.
    pub flows: u64,
    pub lossy_flows: u64,
    /// Whether a second round saw it too; `None` if none probed it.
    pub confirmed: Option<bool>,
    /// The pairs of endpoints that lost packets to it.
    pub pairs: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Symptom {
    Dead,
    Lossy,
    /// Small packets pass, and large ones do not.
    Mtu,
}

/// As seen from a NIC or a leaf. `Both` also stands for "not known".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Both,
    Out,
    In,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Place {
    /// A NIC, its cable or its switch port: probes cannot tell them apart.
    Nic {
        endpoint: usize,
        direction: Direction,
    },
    /// Every NIC of a host.
    Host {
        name: String,
    },
    Leaf {
        name: String,
    },
    /// The cable between two switches, or a port at its ends.
    Link {
        from: String,
        to: String,
        both_ways: bool,
    },
    /// One or more of a leaf's uplinks.
    Uplinks {
        leaf: String,
        direction: Direction,
    },
    /// A switch above the leaves.
    Spine {
        name: String,
    },
    /// Somewhere above the leaves.
    Core,
    /// Some of an endpoint's paths and not others, so probably not its NIC.
    Paths {
        endpoint: usize,
    },
    /// Somewhere between the endpoints.
    Network,
}
