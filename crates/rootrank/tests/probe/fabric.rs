//! A mesh over real sockets, in a network of 3 spines, 4 leaves and 8 hosts that `fabric.sh` builds.
//! These tests need user namespaces, iproute2 and nftables.

use std::{env, fs};

use fastrand::Rng;
use serde_json::Value;

use crate::support::{HERE, Ran, isolated, program, run};

const MESH: &str = "$ROOTRANK probe mesh --ssh 'h[1-4][1-2]'";
const KINDS: usize = 5;

fn in_fabric(script: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let leaves = (1..=4).map(|leaf| format!("SwitchName=l{leaf} Nodes=h{leaf}[1-2]\n"));
    fs::write(folder.path().join("topology.conf"), leaves.collect::<String>()).unwrap();
    let mut command = isolated("unshare");
    command.args(["-Urnm", "--pid", "--fork", "--kill-child", "--mount-proc", "bash"]);
    run(command.arg(format!("{HERE}/fabric.sh")).arg(script).env("ROOTRANK", program()).current_dir(&folder))
}

/// The commands that cause a fault, and the finding that they should lead to.
fn fault(kind: usize, rng: &mut Rng) -> (String, String) {
    let (leaf, spine) = (format!("l{}", rng.u8(1..=4)), format!("s{}", rng.u8(1..=3)));
    let host = format!("h{}{}", &leaf[1..], rng.u8(1..=2));
    let (from, to) = if rng.bool() { (&leaf, &spine) } else { (&spine, &leaf) };
    let some = "numgen random mod 100 < 5";
    match kind {
        0 => (format!("ip -n {leaf} link set dev {host} down"), format!("dead nic {host} both")),
        1 => (
            format!("drop {leaf} 'iifname {host} {some}'; drop {leaf} 'oifname {host} {some}'"),
            format!("lossy nic {host} both"),
        ),
        2 => (format!("drop {from} 'oifname {to} {some}'"), format!("lossy link {from} {to} false")),
        3 => (format!("drop {spine} '{some}'"), format!("lossy spine {spine}")),
        _ => {
            (format!("drop {from} 'oifname {to} meta length > 1400'"), format!("mtu link {from} {to} false"))
        }
    }
}

/// The confirmed findings in the fabric's own names. One with alternatives is no match.
fn findings(result: &Value) -> Vec<String> {
    let word = |value: &Value| match value.as_str().map(|text| text.split('.').collect::<Vec<_>>()).as_deref()
    {
        Some(["10", spine, _, "1"]) if spine.len() == 3 => format!("s{}", &spine[2..]),
        Some(["10", _, leaf, "2"] | ["10", leaf, _, "1"]) => format!("l{leaf}"),
        _ => value.to_string().replace('"', ""),
    };
    let describe = |finding: &Value| {
        let place = &finding["place"];
        let host =
            place["endpoint"].as_u64().map_or(&Value::Null, |at| &result["endpoints"][at as usize]["host"]);
        let rest = ["name", "from", "to", "both_ways", "direction"].map(|key| &place[key]);
        let parts = [&finding["symptom"], &place["kind"], host].into_iter().chain(rest);
        let parts = parts.chain([&finding["alternatives"][0]]).filter(|part| !part.is_null());
        parts.map(word).collect::<Vec<_>>().join(" ")
    };
    result["findings"].as_array().unwrap().iter().filter(|f| f["confirmed"] == true).map(describe).collect()
}

/// Every other run has no topology file, and must learn the leaves from traces.
fn mesh(run: usize) -> String {
    format!("{MESH} --format json {}", ["--topology topology.conf", ""][run % 2])
}

fn located(runs: usize, seed: u64) -> usize {
    let mut rng = Rng::with_seed(seed);
    let is_located = |&run: &usize| {
        let (commands, expected) = fault(run % KINDS, &mut rng);
        let ran = in_fabric(&format!("{commands}; {}", mesh(run)));
        assert!(matches!(ran.status, Some(0 | 1)), "{ran:?}");
        let found = findings(&ran.stdout.parse().unwrap());
        println!("{expected}: found {found:?}");
        let is_exact = found == [expected];
        if !is_exact {
            let result: Value = ran.stdout.parse().unwrap();
            println!("  {} {} {}", result["status"], result["gaps"], result["findings"]);
        }
        is_exact
    };
    (0..runs).filter(is_located).count()
}

#[test]
#[ignore = "needs namespaces"]
fn quick_each_kind_of_fault_is_located() {
    assert_eq!(located(KINDS, 1), KINDS);
}

#[test]
#[ignore = "needs namespaces"]
fn quick_a_clean_fabric_is_clean() {
    in_fabric(MESH).says(0, "CLEAN").says(0, "8 endpoints; 0 of 9600 packets lost");
}

/// `$SEED` chooses other places.
#[test]
#[ignore = "needs namespaces"]
fn random_placements_are_located() {
    let located = located(20, env::var("SEED").map_or(2, |seed| seed.parse().unwrap()));
    println!("{located} of 20 located");
    assert!(located >= 19);
}

#[test]
#[ignore = "needs namespaces"]
fn clean_runs_raise_no_alarm() {
    for run in 0..20 {
        assert_eq!(in_fabric(&mesh(run)).json(0)["status"], "clean");
    }
}

#[test]
#[ignore = "needs namespaces"]
fn switches_go_by_the_names_that_the_user_gives() {
    let names = "for l in 1 2 3 4; do echo 10.102.$l.1 spine-b; done >names";
    let fault = "drop s2 'oifname l3 numgen random mod 100 < 5'";
    let ran = in_fabric(&format!("{names}; {fault}; {MESH} --topology topology.conf --switch-names names"));
    println!("{}", ran.stdout);
    ran.says(1, "lost at the link from switch spine-b to l3.").says(1, "A second round confirmed it.");
}

/// Shell text that returns once h32 has got this many packets.
fn once_past(packets: u32) -> String {
    format!(
        "until ip netns exec h32 awk '/^Udp: [0-9]/ {{ exit $2 < {packets} }}' /proc/net/snmp; do sleep 0.05; done"
    )
}

/// A mesh in which h32 gets no CPU for as long as the shell text `pause` takes.
fn with_stall(after_packets: u32, pause: &str) -> String {
    let stall = format!("agent=$(ip netns pids h32); kill -STOP $agent; {pause}; kill -CONT $agent");
    format!("({}; {stall}) & {}", once_past(after_packets), mesh(0))
}

#[test]
#[ignore = "needs namespaces"]
fn quick_a_host_that_stalls_loses_nothing() {
    assert_eq!(in_fabric(&with_stall(500, "sleep 4")).json(0)["status"], "clean");
}

#[test]
#[ignore = "needs namespaces"]
fn a_host_that_stalls_in_the_second_round_adds_no_finding() {
    let fault = "drop l3 'iifname h31 numgen random mod 100 < 5'";
    let result = in_fabric(&format!("{fault}; {}", with_stall(9000, "sleep 4"))).json(1);
    assert_eq!(findings(&result), ["lossy nic h31 out"]);
}

#[test]
#[ignore = "needs namespaces"]
fn pairs_of_a_host_whose_socket_overflowed_are_probed_again() {
    let overflowed = "ip netns exec h32 awk '/^Udp: [0-9]/ { exit $6 == 0 }' /proc/net/snmp";
    let pause = format!("for i in $(seq 200); do {overflowed} || sleep 0.1; done; sleep 1");
    let script = format!("{} --ports 4 --packets 800 --rate 4000 && {overflowed}", with_stall(9, &pause));
    assert_eq!(in_fabric(&script).json(0)["status"], "clean");
}

/// Shell text that hides the binary from the hosts, which have it at no other path.
const HIDDEN: &str = "mkdir own scratch; install $ROOTRANK own/rootrank; ROOTRANK=$PWD/own/rootrank; \
    export TMPDIR=$PWD/scratch HIDE=$PWD/own";

#[test]
#[ignore = "needs namespaces"]
fn quick_the_binary_is_carried_and_removed() {
    let mesh = format!("{HIDDEN}; $ROOTRANK probe mesh --ssh 'h[1-2]1'");
    in_fabric(&format!("{mesh} && rmdir scratch")).says(0, "CLEAN");
    in_fabric(&format!("{mesh} --no-carry"))
        .says(1, "h11: the process ended: it has no rootrank of this version");
}

#[test]
#[ignore = "needs namespaces"]
fn a_peer_that_dies_is_unknown_and_not_a_dead_link() {
    let script =
        format!("({}; kill -KILL $(ip netns pids h32)) & {MESH} --rate 500 --format json", once_past(9));
    let result = in_fabric(&script).json(1);
    assert_eq!((&result["status"], &result["gaps"][0]["host"]), (&"incomplete".into(), &"h32".into()));
}

#[test]
#[ignore = "needs namespaces"]
fn ctrl_c_or_a_killed_coordinator_leaves_no_agent() {
    let ended = |signal| format!("{MESH} --rate 20 & {}; kill -{signal} $!; wait $!", once_past(9));
    in_fabric(&ended("INT")).says(130, "interrupted");
    let gone = "for i in $(seq 100); do [ -n \"$(ip netns list | cut -d' ' -f1 | xargs -n1 ip netns pids)\" ] && sleep 0.1; done";
    in_fabric(&format!("{}; {gone}; echo over", ended("KILL"))).says(0, "over");
}

#[test]
#[ignore = "needs namespaces"]
fn hosts_with_two_nics_name_the_bad_one() {
    let second = "for l in 1 2 3; do node r$l; done; node rail; for l in 1 2 3; do \
        wire r$l h${l}1 10.20$l.1; wire rail r$l 10.210.$l; ip -n r$l route add default via 10.210.$l.1; \
        ip -n rail route add 10.20$l.1.0/30 via 10.210.$l.2; \
        ip -n h${l}1 route add 10.200.0.0/13 via 10.20$l.1.1; done";
    let mesh = "$ROOTRANK probe mesh --ssh 'h[1-3]1' --subnet 10.0.0.0/8 --rails";
    in_fabric(&format!("{second}; drop r2 'oifname h21'; {mesh}")).says(1, "h21/r2 10.202.1.2, inbound");
}

#[test]
#[ignore = "needs namespaces"]
fn off_loopback_a_reflector_needs_a_key_and_its_senders() {
    let reflect = "ip netns exec h11 $ROOTRANK probe reflect";
    in_fabric(&format!("{reflect} 10.1.1.2")).says(2, "needs a key");
    in_fabric(&format!("ROOTRANK_PROBE_KEY={} {reflect} 10.1.1.2", crate::support::KEY)).says(2, "--allow");
    in_fabric(&format!("{reflect} 10.9.9.9")).says(2, "cannot listen on 10.9.9.9");
}

#[test]
#[ignore = "needs namespaces"]
fn ipv6_works_and_a_reflector_ends_with_its_parent() {
    let parent = "sh -c '$ROOTRANK probe reflect ::1 >log & until [ -s log ]; do sleep 0.05; done; $ROOTRANK probe send ::1'";
    let script = format!(
        "ip link set lo up; {parent}; for i in $(seq 50); do grep answered log && break; sleep 0.1; done; sleep 0.5"
    );
    in_fabric(&script).says(0, "0 of 400 packets lost").says(0, "answered 472");
}
