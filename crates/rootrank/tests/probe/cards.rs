//! RPing against the stand-in library of `crates/probe/test-library`, in both modes.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Ran, finish, probe, run, signal, wait_until};

/// The CANN roots, by name.
static RELEASES: LazyLock<PathBuf> = LazyLock::new(|| {
    let (sources, roots) = (Path::new(env!("CARGO_MANIFEST_DIR")), Path::new(env!("CARGO_TARGET_TMPDIR")));
    let compile = |release: &str, file: &str, source: &str, defines: &[&str]| {
        let folder = roots.join(release).join("lib64");
        fs::create_dir_all(&folder).unwrap();
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wall", "-o"]).arg(folder.join(file)).args(defines);
        assert!(cc.arg(sources.join("../probe/test-library").join(source)).status().unwrap().success());
    };
    for (release, defines) in [
        ("base", &["-DLEVEL=0"][..]),
        ("payloads", &["-DLEVEL=1"]),
        ("split", &["-DLEVEL=2", "-DNEEDS_SIBLING"]),
        ("timed", &["-DLEVEL=3"]),
        ("newest", &["-DLEVEL=4"]),
    ] {
        compile(release, "libascendcl.so", "acl.c", &[]);
        compile(release, "libhccl_plf.so", "rping.c", defines);
    }
    compile("split", "libhccl.so", "rping.c", &["-DSIBLING"]);
    compile("hollow", "libascendcl.so", "acl.c", &[]);
    compile("hollow", "libhccl_plf.so", "rping.c", &["-DSIBLING"]);
    roots.to_owned()
});

/// A machine with 20 cards.
struct Machine {
    folder: TempDir,
    ub: bool,
}

fn in_both_modes(test: impl Fn(&Machine)) {
    [false, true].into_iter().for_each(|ub| test(&Machine::new(ub)));
}

impl Machine {
    fn new(ub: bool) -> Self {
        let machine = Self { folder: TempDir::new().unwrap(), ub };
        let lines = (0..20).map(|card| format!("address_{card}={}\r\n", machine.address(card)));
        machine.write("hccn.conf", lines.collect::<String>());
        machine
    }

    fn address(&self, card: u32) -> String {
        if self.ub { format!("{:032x}", 0xe1d000 + card) } else { format!("192.0.2.{}", card + 1) }
    }

    fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.folder.path().join(name), content.to_string()).unwrap();
    }

    fn command(&self, arguments: &str) -> Command {
        self.write("calls", "");
        let mut command = probe(arguments);
        command
            .current_dir(&self.folder)
            .env("FAKE_DIR", self.folder.path())
            .env("ROOTRANK_HCCN_CONF", "hccn.conf");
        command.env("FAKE_CHIP", if self.ub { "Ascend950PR" } else { "Ascend910B3" });
        command.env("ASCEND_HOME_PATH", RELEASES.join("newest"));
        command
    }

    /// Also checks that the library was used rightly and that no process is left.
    fn run(&self, arguments: &str, variables: &[(&str, &str)]) -> Ran {
        let ran = run(self.command(arguments).envs(variables.iter().copied()));
        self.check_nothing_is_left();
        ran
    }

    fn ping(&self, arguments: &str, variables: &[(&str, &str)]) -> Ran {
        self.run(&format!("rping --packets 10 --timeout 5 {arguments}"), variables)
    }

    fn check_nothing_is_left(&self) {
        assert_eq!(self.logged("MISUSE"), [""; 0]);
        assert!(self.log().iter().all(|[pid, ..]| !Path::new("/proc").join(pid).exists()));
        for entry in self.folder.path().read_dir().unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with("up-") {
                fs::remove_file(entry.path()).unwrap();
            }
        }
    }

    /// Process, logical card, call and detail.
    fn log(&self) -> Vec<[String; 4]> {
        let text = fs::read_to_string(self.folder.path().join("calls")).unwrap();
        text.lines()
            .filter_map(|line| Vec::from_iter(line.splitn(4, ' ').map(str::to_owned)).try_into().ok())
            .collect()
    }

    fn logged(&self, what: &str) -> Vec<String> {
        self.log().into_iter().filter(|entry| entry[2] == what).map(|[.., detail]| detail).collect()
    }

    fn calls_of_client(&self) -> String {
        let calls = self.log().into_iter().filter(|[_, card, call, _]| card == "0" && call != "source-port");
        let mut calls: Vec<_> = calls.map(|[_, _, call, _]| call).collect();
        calls.dedup();
        calls.join(" ")
    }
}

fn figures(ping: &Value) -> Value {
    json!([ping["state"], ping["sent"], ping["received"], ping["late"]])
}

#[test]
fn cycles_run_the_whole_life_cycle_and_give_true_means() {
    in_both_modes(|machine| {
        let result = machine.ping("0 1 2 --cycles 2 --format json", &[]).json(0);
        let cycle = "AddTargetWithCfg BatchPingStart GetResult GetPayload BatchPingStop RemoveTarget";
        let (start, jetties) = match machine.ub {
            true => ("InitWithCfg GetCtxInfo", json!([1024, 1026])),
            false => ("InitWithCfg", json!([null, null])),
        };
        assert_eq!(machine.calls_of_client(), format!("{start} {cycle} {cycle} Deinit"));
        assert_eq!(
            json!([result["pings"][1]["source_jetty"], result["pings"][1]["destination_jetty"]]),
            jetties
        );
        assert_eq!(machine.logged("source-port"), ["49152", "49152", "49153", "49153"]);
        assert_eq!(machine.logged("Deinit").len(), 3);
        assert_eq!(result["plane"], if machine.ub { "ub" } else { "roce" });
        assert_eq!(result["pings"].as_array().unwrap().len(), 4);
        for ping in result["pings"].as_array().unwrap() {
            assert_eq!(figures(ping), json!(["sent", 10, 10, 0]));
            assert_eq!(ping["round_trip_us"], json!({"min": 20, "mean": 29, "max": 38}));
            assert_eq!(ping["packets"].as_array().unwrap().len(), 10);
        }
        let row = format!("1 1 {} 10 10 0 20 29 38 ok", machine.address(1));
        machine.ping("0 1 -v", &[]).says(0, &row).says(0, "t1 t2 t3 t4");
    });
}

#[test]
fn all_other_cards_are_the_default_even_past_sixteen() {
    in_both_modes(|machine| {
        let result = machine.ping("0 --format json", &[]).json(0);
        assert_eq!(
            (result["pings"].as_array().unwrap().len(), machine.logged("BatchPingStart").len()),
            (19, 2)
        );
    });
}

#[test]
fn older_releases_work_with_the_calls_that_they_have() {
    in_both_modes(|machine| {
        for (release, add, mean) in [
            ("base", "AddTarget", "20 ~36 38"),
            ("payloads", "AddTarget", "20 29 38"),
            ("split", "AddTargetV2", "20 29 38"),
            ("timed", "AddTargetWithCfg", "20 29 38"),
        ] {
            let root = RELEASES.join(release);
            let root = ("ASCEND_HOME_PATH", root.to_str().unwrap());
            machine.ping("0 1", &[root]).says(0, mean);
            assert_eq!(machine.logged(add).len(), 1);
            machine.ping("0 1", &[root, ("FAKE_FAIL", &format!("{add} 3"))]).says(2, "refused a parameter");
            machine.ping("0 1", &[root, ("FAKE_FAIL", "Init 2")]).says(2, "HccnRpingInit failed with code 2");
            machine.ping("0 1", &[root, ("FAKE_HOLLOW", "1")]).says(2, "did nothing");
        }
    });
}

#[test]
fn a_reliable_connection_has_one_target_at_a_time_and_no_payloads() {
    let machine = Machine::new(true);
    for (flag, plane) in [("rc-rtp", "RTP"), ("rc-ctp", "CTP")] {
        machine.ping(&format!("0 1 2 --ub-transport {flag}"), &[]).says(0, "20 ~36 38");
        assert_eq!(machine.logged("connected"), [plane; 3]);
        assert_eq!((machine.logged("BatchPingStart").len(), machine.logged("GetPayload").len()), (2, 0));
    }
    let older = RELEASES.join("timed");
    machine
        .ping("0 1 --ub-transport rc-rtp", &[("ASCEND_HOME_PATH", older.to_str().unwrap())])
        .says(2, "this CANN has no HccnRpingInitWithCfg");
    Machine::new(false).ping("0 1 --ub-transport rc-rtp", &[]).says(2, "only UB has reliable connections");
}

#[test]
fn a_ping_goes_on_without_the_id_of_its_jetty() {
    let ran = Machine::new(true).ping("0 1 --format json", &[("FAKE_FAIL", "GetCtxInfo 2")]);
    let result = ran.says(0, "card 1: HccnRpingGetCtxInfo failed").json(0);
    assert_eq!(result["pings"][0].get("source_jetty"), None);
}

#[test]
fn loss_late_replies_and_failed_connections_are_failures() {
    in_both_modes(|machine| {
        let bad = machine.address(2);
        for (variable, value, expected) in [
            ("FAKE_LOSS", format!("{bad} 100"), json!(["sent", 10, 0, 0])),
            ("FAKE_LOSS", format!("{bad} 30"), json!(["sent", 10, 7, 0])),
            ("FAKE_LATE", bad.clone(), json!(["sent", 10, 5, 5])),
            ("FAKE_CUT", bad.clone(), json!(["connect_timed_out", 0, 0, 0])),
        ] {
            let result =
                machine.ping("0 1 2 3 --connect-timeout 20 --format json", &[(variable, &value)]).json(1);
            assert_eq!(
                (figures(&result["pings"][1]), &result["pings"][2]["received"]),
                (expected, &json!(10))
            );
            assert_eq!(result["findings"][0]["place"]["endpoint"], 2);
        }
        machine.run("rping 0 1 --packets 1", &[("FAKE_LOSS", &format!("{bad} 100"))]).says(0, "ok");
        machine.run("rping 0 2 --packets 1", &[("FAKE_LOSS", &format!("{bad} 100"))]).says(1, "no reply");
        machine.ping("0 1", &[("FAKE_FAIL", "AddTargetWithCfg 2")]).says(1, "connection failed");
        machine.ping("0 1", &[("FAKE_INVALID", "1")]).says(1, "INCOMPLETE");
    });
}

#[test]
fn each_call_that_fails_is_named_and_cleaned_up_after() {
    in_both_modes(|machine| {
        let target = machine.address(1);
        for (failure, message, ending) in [
            ("InitWithCfg 4", "InitWithCfg ran out of memory", "InitWithCfg"),
            ("AddTargetWithCfg 3", "WithCfg refused a parameter", "AddTargetWithCfg Deinit"),
            ("GetTarget 2", "GetTarget failed with code 2", "GetTarget Deinit"),
            ("BatchPingStart 1", "Start says to try again", "BatchPingStart RemoveTarget Deinit"),
            ("GetResult 2", "GetResult failed", "GetResult BatchPingStop RemoveTarget Deinit"),
            ("GetPayload 5", "GetPayload failed with code 5", "GetPayload BatchPingStop RemoveTarget Deinit"),
            ("BatchPingStop 2", "Stop failed", "BatchPingStop RemoveTarget Deinit"),
            ("RemoveTarget 2", "RemoveTarget failed", "RemoveTarget Deinit"),
            ("Deinit 2", "Deinit failed", "RemoveTarget Deinit"),
        ] {
            let cut = ("FAKE_CUT", if failure.starts_with("GetTarget") { &*target } else { "" });
            let variables = [("FAKE_FAIL", failure), ("FAKE_ONLY", &machine.address(0)), cut];
            machine.ping("0 1 --connect-timeout 1", &variables).says(2, message);
            assert!(machine.calls_of_client().ends_with(ending), "{failure}: {}", machine.calls_of_client());
            assert_eq!(
                machine.logged("InitWithCfg").contains(&target),
                machine.logged("Deinit").contains(&target)
            );
        }
    });
}

#[test]
fn hangs_and_crashes_are_contained() {
    in_both_modes(|machine| {
        for (variable, value, message) in [
            ("FAKE_HANG", "GetResult", "HccnRpingGetResult did not return in 2s"),
            ("FAKE_ENDLESS", "1", "still sending"),
            ("FAKE_CRASH", "BatchPingStart", "card 0: the process ended"),
        ] {
            machine.ping("0 1 --call-timeout 2", &[(variable, value)]).says(2, message);
            assert!(machine.logged("Deinit").contains(&machine.address(1)));
        }
    });
}

#[test]
fn ctrl_c_stops_the_batch_and_closes_every_card() {
    in_both_modes(|machine| {
        let child = machine.command("rping 0 1 --interval 999").spawn().unwrap();
        wait_until(|| !machine.logged("GetResult").is_empty());
        signal(&child, "INT");
        finish(child).says(130, "interrupted");
        assert!(machine.calls_of_client().ends_with("BatchPingStop RemoveTarget Deinit"));
        assert_eq!(machine.logged("Deinit").len(), 2);
        machine.check_nothing_is_left();
    });
}

#[test]
fn a_machine_that_is_not_ready_gets_a_clear_message() {
    in_both_modes(|machine| {
        let (other_chip, hollow) =
            (if machine.ub { "Ascend910B3" } else { "Ascend950PR" }, RELEASES.join("hollow"));
        for (variable, value, message) in [
            ("ASCEND_HOME_PATH", "/nowhere", "source /usr/local/Ascend/cann/set_env.sh"),
            ("ASCEND_HOME_PATH", hollow.to_str().unwrap(), "this CANN has no HccnRpingInit"),
            ("FAKE_NO_DEVICE", "1", "aclrtSetDevice(0) failed with code 107001"),
            ("FAKE_CHIP", other_chip, "RPing takes"),
            ("FAKE_HOLLOW", "1", "did nothing"),
            ("ROOTRANK_HCCN_CONF", "/nowhere", "give --rank-table"),
        ] {
            machine.ping("0 1", &[(variable, value)]).says(2, message);
        }
        run(probe("rping 0 1").env("ROOTRANK_HCCN_CONF", "/nowhere")).says(2, "set_env.sh");
        run(machine.command("rping 0 1").env_remove("FAKE_CHIP")).says(2, "aclrtGetSocName gave no name");
        for (arguments, message) in [
            ("0 1 1", "named twice"),
            ("0 0", "named twice"),
            ("0 1 --payload 1501", "1501"),
            ("0 1 --address 1=nonsense", "neither an IP address nor an EID"),
            (&format!("0 1 --address 1={}", machine.address(0)), "two cards have"),
            (&format!("0 1 --address 1={}", Machine::new(!machine.ub).address(1)), "only one is an EID"),
        ] {
            machine.ping(arguments, &[]).says(2, message);
        }
    });
}

#[test]
fn a_container_maps_physical_ids_and_asks_hccn_tool() {
    let machine = Machine::new(false);
    let listing = "NPU ID  Chip ID  Chip Logic ID  Chip Name\n4 0 0 Ascend 910B\n6 0 1 Ascend 910B";
    machine.write("listing", listing);
    machine.write(
        "tool",
        "#!/bin/sh\n[ $1 = info ] && exec cat listing\necho \"ipaddr:2001:db8:0:0:0:0:0:$2\"\n",
    );
    // A program that this process wrote may still be open in another test's fork, and could not run.
    let mut install = Command::new("sh");
    install.args(["-c", "install tool npu-smi && install tool hccn_tool"]).current_dir(&machine.folder);
    assert!(install.status().unwrap().success());
    let path = format!("{}:/usr/bin:/bin", machine.folder.path().display());
    let variables = [("PATH", &*path), ("ROOTRANK_HCCN_CONF", "/nowhere")];
    machine.ping("4", &variables).says(0, "1 6 2001:db8:0:0:0:0:0:6 10 10");
    assert_eq!(
        BTreeSet::from_iter(machine.log().into_iter().map(|[_, card, ..]| card)),
        ["0".into(), "1".into()].into()
    );
    machine.ping("4 5", &variables).says(2, "card 5: `npu-smi info -m` does not list it");
}

#[test]
fn a_ub_client_uses_the_port_that_faces_each_target() {
    let machine = Machine::new(true);
    let rank = |card: u32| {
        let port = |port| json!({"addr": machine.address(10 * card + port), "ports": [format!("0/{port}")]});
        json!({"device_id": card, "level_list": [{"net_layer": 0, "rank_addr_list": ([0, 1, 2].map(port))}]})
    };
    let edge = |far: u32| json!({"net_layer": 0, "local_a": 0, "local_a_ports": [format!("0/{far}")], "local_b": far, "local_b_ports": ["0/0"]});
    machine.write("ranks.json", json!({"rank_list": ([0, 1, 2].map(rank))}));
    machine.write("wiring.json", json!({"edge_list": ([1, 2].map(edge))}));
    let result = machine.ping("0 --rank-table ranks.json --wiring wiring.json --format json", &[]).json(0);
    for (ping, (near, far)) in [(0, (1, 10)), (1, (2, 20))].map(|(at, ends)| (&result["pings"][at], ends)) {
        assert_eq!([&ping["source"], &ping["destination"]], [&machine.address(near), &machine.address(far)]);
    }
}

/// Hosts n0 to n3 with two cards each.
fn mesh(machine: &Machine, options: &str, variables: &[(&str, &str)]) -> Ran {
    let card = |host: u32, card: u32| json!({"device_id": format!("{card}"), "device_ip": machine.address(2 * host + card)});
    let server = |(host, name)| json!({"server_id": name, "device": [card(host, 0), card(host, 1)]});
    let servers: Vec<_> = (0..).zip(["n0", "n1", "n2", "n3", "refusing", "hanging"]).map(server).collect();
    machine.write("ranks.json", json!({"server_list": servers}));
    let traffic = "--ports 2 --packets 10 --timeout 5 --connect-timeout 10";
    machine.run(&format!("mesh --rping --rank-table ranks.json {traffic} {options}"), variables)
}

#[test]
fn a_mesh_of_cards_names_the_bad_one() {
    in_both_modes(|machine| {
        let bad = machine.address(5);
        mesh(machine, "--ssh n[0-3]", &[]).says(0, "8 endpoints; 0 of");
        assert_eq!(machine.logged("Deinit").len(), 8);
        let lossy = mesh(machine, "--ssh n[0-3]", &[("FAKE_LOSS", &format!("{bad} 20"))]);
        lossy.says(1, &format!("20% of packets are lost at the NIC of n2/npu1 {bad}.")).says(1, "confirmed");
        mesh(machine, "--ssh n[0-3] --lang zh", &[("FAKE_CUT", &bad)])
            .says(1, &format!("n2/npu1 {bad} 的网卡：完全不通"));
    });
}

#[test]
fn hosts_and_cards_that_fail_are_unknown_and_not_blamed() {
    let machine = Machine::new(false);
    let only = ("FAKE_ONLY", &*machine.address(2));
    mesh(&machine, "--ssh n[0-2],refusing,hanging --patience 8", &[("FAKE_FAIL", "InitWithCfg 2"), only])
        .says(1, "INCOMPLETE")
        .says(1, "n1: card 0: HccnRpingInitWithCfg failed")
        .says(1, "refusing: the process ended: ssh: connect to host refusing port 22: Connection refused")
        .says(1, "hanging: no answer in time");
    mesh(&machine, "--ssh n[0-3]", &[("FAKE_CRASH", "GetResult"), only])
        .says(1, "INCOMPLETE")
        .says(1, "n1: 192.0.2.3");
}

#[test]
fn a_report_narrows_a_mesh_to_its_suspects_and_a_witness() {
    let machine = Machine::new(false);
    machine.write(
        "report.json",
        json!({"roots": [{"host": "n3"}], "suspects": [{"host": "x", "host_aliases": ["n2"]}]}),
    );
    let result = mesh(&machine, "--ssh n[0-3] --suspects report.json --devices 1 --format json", &[]).json(0);
    assert_eq!(
        [0, 1, 2, 3].map(|at| result["endpoints"][at]["host"].as_str()),
        [Some("n2"), Some("n3"), Some("n0"), None]
    );
    mesh(&machine, "--ssh n[0-1] --suspects report.json", &[]).says(2, "none of these hosts");
}
