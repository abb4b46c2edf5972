//! A kernel's line, in the forms that `dmesg`, `journalctl` and syslog give it, and as `grep` and `pdsh` pass it on.

use rootrank_facts::Time;

use crate::text::{self, clock, regex};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct KernelLine<'a> {
    pub host: Option<&'a str>,
    /// Seconds since boot.
    pub uptime: Option<f64>,
    /// In UTC, from a count of seconds since 1970.
    pub epoch: Option<Time>,
}

pub fn parse(line: &str) -> Option<KernelLine<'_>> {
    let form = regex!(concat!(
        r"^(?:(?P<node>[\w.-]+): |[^ \[]+?:(?:\d+:)?|\d+:)??(?:<\d>|[a-z]+ *:[a-z]+ *: )?(?:",
        r"(?:\[ *(?P<since_boot>\d+\.\d+)\] |(?P<epoch>\d{10}\.\d+) |[^\[]{12,45}? )(?P<host>\S+) kernel(?:\[\d*\])?: ",
        r"|\[ *(?P<uptime>\d{1,9}\.\d{6})(?: <[^>]*>)?\]|\[ *\+\d+\.\d{6}\]",
        r"|(?P<common>\[[^\]]{10,40}\] |\d{4}-\d\d-\d\dT\S+ | *MESSAGE=))",
    ));
    let Some(groups) = form.captures(line) else { return is_kernels_wording(line).then(KernelLine::default) };
    let field = |name| groups.name(name).map(|group| group.as_str());
    // Any program may stamp its lines so, or not at all.
    if field("common").is_some() && !is_kernels_wording(&line[groups.get(0)?.end()..]) {
        return None;
    }
    let node = field("node").filter(|node| node.contains(|c: char| c.is_ascii_digit() || c == '-'));
    Some(KernelLine {
        host: field("host").filter(|host| *host != "localhost" && !host.contains(':')).or(node),
        uptime: field("uptime").or(field("since_boot")).and_then(|seconds| seconds.parse().ok()),
        epoch: field("epoch")
            .and_then(text::leading::<u64>)
            .map(|seconds| Time::from_seconds(seconds as f64)),
    })
}

/// A quick test that every kernel line with a fault passes.
pub fn may_be(line: &str) -> bool {
    [" kernel: ", "NVRM: ", "Killed process "].iter().any(|words| text::holds(line, words))
}

/// The kernel begins a message with its driver or subsystem.
fn is_kernels_wording(message: &str) -> bool {
    regex!(concat!(
        r"^(?:NVRM: |nvidia[\w-]*[ :]|amdgpu|Linux version |usb \d|ACPI|audit: |systemd\[1\]|IPv6: |docker\d: |EXT4-fs|XFS \(",
        r"|Lustre|nfs: |mce: |EDAC |\[Hardware Error\]|\[ascend\]|Out of memory: Kill|Memory cgroup |oom[-_](?:kill|reaper)",
        r"|watchdog: |NETDEV |traps: |\S+ invoked oom-killer|\S+\[\d+\]: segfault at |\S+ [0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.\d)",
    ))
    .is_match(message)
}

/// The same for the commonest forms, quick enough for every line: bug reports paste them into any file.
#[inline(always)]
pub fn is_pasted(line: &[u8]) -> bool {
    let names_kernel = || {
        let start = &line[..line.len().min(90)];
        memchr::memchr_iter(b'k', start).any(|at| {
            [&b"kernel: "[..], b"kernel["].iter().any(|word| start[at..].starts_with(word)) && at > 15
        })
    };
    match line {
        [b'[', b' ' | b'0'..=b'9', ..] => {
            let point = line[1..].iter().take(10).position(|byte| !b" +0123456789".contains(byte));
            matches!(point.map(|at| &line[at + 1..]), Some([b'.', _, _, _, _, _, b'0'..=b'9', b']', ..]))
        }
        [b'[', _, _, _, b' ', _, _, _, b' ', ..] if line.get(25) == Some(&b']') => {
            clock::month(&line[5..8]).is_some()
                && line.get(27..).is_some_and(|message| is_kernels_wording(&crate::text::of(message)))
        }
        [b'A'..=b'S', _, _, b' ', _, _, b' ', _, _, b':', ..] => {
            clock::month(&line[..3]).is_some() && names_kernel()
        }
        [b'2', b'0', _, _, b'-', _, _, b'-', _, _, b'T', ..] => names_kernel(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const XID: &str = "NVRM: Xid (PCI:0000:3b:00): 79, pid=2211";

    #[test]
    fn every_form_is_a_kernels_line() {
        for (start, host) in [
            ("", None),
            ("[  812.110421] ", None),
            ("<4>[  812.110421] ", None),
            ("kern  :warn  : [  812.110421] ", None),
            ("[  812.110421 <    0.000012>] ", None),
            ("[  +0.000012] ", None),
            ("[May17 03:00] ", None),
            ("[Sun May 17 03:00:01 2026] ", None),
            ("[六 5月 17 03:00:01 2026] ", None),
            ("2026-05-17T03:00:01,123456+00:00 ", None),
            ("    MESSAGE=", None),
            ("May 17 03:00:01 n1 kernel: ", Some("n1")),
            ("2026-05-17T03:00:01+0000 n1 kernel: ", Some("n1")),
            ("Sun 2026-05-17 03:00:01 UTC n1 kernel: ", Some("n1")),
            ("[  812.110421] n1 kernel: ", Some("n1")),
            ("1778986801.000000 n1 kernel: ", Some("n1")),
            ("/var/log/syslog.1:May 17 03:00:01 n1 kernel: ", Some("n1")),
            ("/var/log/dmesg:12:[  812.110421] ", None),
            ("n1: [Sun May 17 03:00:01 2026] ", Some("n1")),
        ] {
            assert_eq!(parse(&format!("{start}{XID}")).map(|line| line.host), Some(host), "{start}");
        }
    }

    #[test]
    fn a_program_that_stamps_its_lines_alike_is_no_kernel() {
        for line in
            ["[Tue Dec 29 14:25:46 2026] step 3", "[1725147573.949292] [n1:13712:0] UCX  ERROR", "step 3"]
        {
            assert!(parse(line).is_none() && !is_pasted(line.as_bytes()), "{line}");
        }
    }
}
