//! Peels off the labels that launchers, schedulers and containers put before a line, in any nesting.

use std::hash::{BuildHasher, Hash, Hasher};

use rootrank_facts::{Identity, MAX_RANK};
use rustc_hash::{FxBuildHasher, FxHashSet, FxHasher};

/// Who wrote a line, by its prefixes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label<'a> {
    pub outer: Outer<'a>,
    pub host: &'a [u8],
    pub pid: Option<u32>,
    pub rank: Option<u32>,
    pub likely_rank: Option<u32>,
    pub local_rank: Option<u32>,
    /// A server's front end.
    pub supervises: bool,
}

/// The labels that a launcher shares with its ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Outer<'a> {
    container: &'a [u8],
    host: &'a [u8],
    task: Option<u32>,
}

pub fn key(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

fn name(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into_owned())
}

impl Outer<'_> {
    pub fn identity(&self) -> Identity {
        Identity {
            host: name(self.host),
            container: name(self.container),
            task: self.task,
            ..Identity::default()
        }
    }
}

impl Label<'_> {
    /// Taken for every line, so it hashes only what is there.
    #[inline(always)]
    pub fn key(&self) -> u64 {
        let pair = |a: Option<u32>, b: Option<u32>| {
            a.map_or(0, |a| u64::from(a) + 1) << 31 ^ b.map_or(0, |b| u64::from(b) + 1)
        };
        let numbers = key((
            pair(self.pid, self.rank),
            pair(self.likely_rank, self.local_rank),
            pair(self.outer.task, self.supervises.then_some(0)),
        ));
        let with = |hash: u64, (kind, name): (u64, &[u8])| {
            if name.is_empty() {
                return hash;
            }
            let mut hasher = FxHasher::with_seed((hash ^ kind) as usize);
            hasher.write(name);
            hasher.finish()
        };
        [(1, self.host), (2, self.outer.host), (3, self.outer.container)].into_iter().fold(numbers, with)
    }

    pub fn identity(&self) -> Identity {
        let Self { pid, rank, likely_rank, local_rank, .. } = *self;
        let outer = self.outer.identity();
        Identity { host: name(self.host).or(outer.host.clone()), pid, rank, likely_rank, local_rank, ..outer }
    }
}

/// Remembers which `NAME: ` prefixes of a file are hosts.
#[derive(Clone, Default)]
pub struct Peeler {
    hosts: FxHashSet<u64>,
}

impl Peeler {
    /// The label, and the rest of the line with its indentation.
    pub fn peel<'a>(&mut self, line: &'a [u8]) -> (Label<'a>, &'a [u8]) {
        let mut label = Label::default();
        let rest = peel(line, &mut label, &mut |name, follows_launcher| {
            self.hosts.contains(&key(name)) || (follows_launcher && self.hosts.insert(key(name)))
        });
        (label, rest)
    }
}

/// All that most console lines are asked: who wrote them, and their shape.
#[derive(Clone, Copy)]
pub struct Gist {
    /// The label's key.
    pub writer: u64,
    pub shape: u32,
    pub has_prefix: bool,
}

impl Gist {
    #[inline(always)]
    pub fn new(line: &[u8], label: &Label, body: &[u8]) -> Self {
        let has_prefix = body.len() < line.len();
        let writer = if has_prefix { label.key() } else { Label::default().key() };
        Self { writer, shape: crate::shape::of(body), has_prefix }
    }

    /// From the line alone, so on any thread. `None` if that takes a [`Peeler`]'s memory of earlier lines.
    #[inline(always)]
    pub fn of(line: &[u8]) -> Option<Self> {
        let (mut label, mut may_name_host) = (Label::default(), false);
        let body = peel(line, &mut label, &mut |_, _| {
            may_name_host = true;
            false
        });
        (!may_name_host).then(|| Self::new(line, &label, body))
    }
}

/// Given a name before a colon, and whether what follows it is a launcher's.
type IsHost<'a> = &'a mut dyn FnMut(&[u8], bool) -> bool;

/// Fills in the label, and returns the rest of the line with its indentation.
#[inline(always)]
fn peel<'a>(line: &'a [u8], label: &mut Label<'a>, is_host: IsHost) -> &'a [u8] {
    let mut rest = line;
    for depth in 0..8 {
        let peeled = match rest {
            // It ends the commonest prefix, and begins none.
            [] | [b'N', b'C', b'C', b'L', b' ', b'I' | b'W', ..] => None,
            [b'[', ..] => bracketed(rest, label),
            [b'(', ..] => worker(rest, label),
            [b'<', ..] => pals(rest, label),
            [b' ' | b'0'..=b'9', ..] => numbered(rest, label, depth).or_else(|| named(rest, label, is_host)),
            _ => named(rest, label, is_host),
        };
        let Some(peeled) = peeled else { break };
        rest = peeled;
    }
    rest
}

/// Prefixes that begin with a word: a host, a container, a logger's level, a date.
fn named<'a>(line: &'a [u8], label: &mut Label<'a>, is_host: IsHost) -> Option<&'a [u8]> {
    let (word, rest) = split_while(line, is_name_byte);
    match rest {
        _ if word.is_empty() => None,
        [b':', b'0'..=b'9', ..] => nccl(word, &rest[1..], label).or_else(|| container_time(line)),
        [b':', b' ', rest @ ..] | [b':', rest @ ..]
            if line.get(word.len() + 1).is_none_or(|&byte| byte == b' ') =>
        {
            let looks_like_host = word.iter().any(u8::is_ascii_digit)
                && !word.starts_with(b"rank")
                && word.iter().any(|byte| !byte.is_ascii_digit());
            let follows_launcher = || {
                matches!(rest, [b'[', b'2' | b'r' | b'd', ..] | [b'W' | b'E', b'0' | b'1', ..])
                    || rest.starts_with(b"Traceback (")
            };
            if !looks_like_host || !is_host(word, follows_launcher()) {
                return None;
            }
            label.outer.host = word;
            Some(rest)
        }
        [b' ', ..] if matches!(word, b"ERROR" | b"INFO" | b"WARNING" | b"CRITICAL") => match rest {
            [_, _, _, b'-', _, _, b' ', _, _, b':', _, _, b':', _, _, b' ', rest @ ..] => {
                Some(space(until(rest, b']', 80)?.1))
            }
            _ => None,
        },
        // Open MPI's `--timestamp-output`.
        [b' ', _, _, _, b' ', _, _, b' ', _, _, b':', ..] => {
            line.get(24..).filter(|rest| rest.starts_with(b"["))
        }
        [b' ', ..] if word.last().is_some_and(u8::is_ascii_digit) && word.contains(&b'-') => {
            let rest =
                rest.trim_ascii_start().strip_prefix(b"| ").filter(|_| word[0].is_ascii_lowercase())?;
            label.outer.container = word;
            Some(rest)
        }
        _ => None,
    }
}

fn is_name_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn split_while(bytes: &[u8], keep: impl Fn(u8) -> bool) -> (&[u8], &[u8]) {
    let start = &bytes[..bytes.len().min(128)];
    bytes.split_at(start.iter().position(|&byte| !keep(byte)).unwrap_or(start.len()))
}

#[inline]
fn until(bytes: &[u8], end: u8, reach: usize) -> Option<(&[u8], &[u8])> {
    let near = bytes.first_chunk().and_then(|start| crate::text::position_in(start, end));
    let at = near.or_else(|| memchr::memchr(end, &bytes[..bytes.len().min(reach)]))?;
    Some((&bytes[..at], &bytes[at + 1..]))
}

fn space(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b" ").unwrap_or(bytes)
}

#[inline]
pub fn number(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (mut value, mut rest) = (0_u64, bytes);
    while let [digit @ b'0'..=b'9', more @ ..] = rest {
        (value, rest) = (value * 10 + u64::from(digit - b'0'), more);
        if value > u64::from(u32::MAX) {
            return None;
        }
    }
    (rest.len() < bytes.len()).then_some((value as u32, rest))
}

fn rank(bytes: &[u8]) -> Option<(u32, &[u8])> {
    number(bytes).filter(|&(rank, _)| rank <= MAX_RANK)
}

fn after<'a>(bytes: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    bytes.windows(key.len()).position(|window| window == key).map(|at| &bytes[at + key.len()..])
}

/// `srun -l`, and jsrun's step and rank.
fn numbered<'a>(line: &'a [u8], label: &mut Label<'a>, depth: usize) -> Option<&'a [u8]> {
    let is_label_place = depth == 0 || *label == Label { outer: label.outer, ..Label::default() };
    let (task, rest) = rank(line.trim_ascii_start()).filter(|_| is_label_place)?;
    let rest = if rest == b":" { &[] } else { rest.strip_prefix(b": ")? };
    // Only jsrun stacks two numbers, and it pads neither.
    (label.outer.task.is_none() || line[0] != b' ').then(|| label.outer.task = Some(task))?;
    Some(rest)
}

/// `HOST:PID:TID [DEV] `.
fn nccl<'a>(host: &'a [u8], rest: &'a [u8], label: &mut Label<'a>) -> Option<&'a [u8]> {
    let (pid, rest) = number(rest)?;
    let rest = number(rest.strip_prefix(b":")?)?.1.strip_prefix(b" [")?;
    let rest = number(rest)?.1.strip_prefix(b"] ")?;
    (label.host, label.pid) = (host, Some(pid));
    Some(rest)
}

/// `2026-04-22T21:34:20.123456000Z stdout F `, or the time alone.
fn container_time(line: &[u8]) -> Option<&[u8]> {
    let (stamp, rest) = until(line, b' ', 40).filter(|(stamp, _)| stamp.len() >= 20 && stamp[10] == b'T')?;
    match rest {
        [b's', b't', b'd', _, _, _, b' ', b'F' | b'P', rest @ ..] => Some(space(rest)),
        _ => (stamp.ends_with(b"Z") || stamp.len() > 30).then_some(rest),
    }
}

/// `<host> 31: `.
fn pals<'a>(line: &'a [u8], label: &mut Label<'a>) -> Option<&'a [u8]> {
    let (host, rest) = split_while(&line[1..], is_name_byte);
    let (number, rest) = rank(rest.strip_prefix(b"> ")?)?;
    let rest = space(rest.strip_prefix(b":")?);
    (label.host, label.rank) = (host, Some(number));
    Some(rest)
}

/// Ray's and vLLM's `(Name pid=N, ip=A) `.
fn worker<'a>(line: &'a [u8], label: &mut Label<'a>) -> Option<&'a [u8]> {
    let (inside, rest) = until(&line[1..], b')', 120)?;
    label.pid = Some(number(after(inside, b"pid=")?)?.0);
    label.host = after(inside, b"ip=").unwrap_or(label.host);
    label.rank = after(inside, b" rank=").and_then(rank).map(|found| found.0).or(label.rank);
    label.supervises = inside.starts_with(b"APIServer") || inside.starts_with(b"ApiServer");
    if let Some(places) = inside.strip_prefix(b"Worker_") {
        label.likely_rank = parallel_rank(places);
    }
    Some(space(rest))
}

/// `TP3` is job-wide when it is the only dimension; `EP3` spans the data and tensor dimensions.
fn parallel_rank(places: &[u8]) -> Option<u32> {
    let has = |dimension: &[u8]| after(places, dimension).and_then(rank).map(|found| found.0);
    if has(b"PP").is_some() {
        return None;
    }
    if has(b"DP").is_some() { has(b"EP") } else { has(b"TP") }
}

fn bracketed<'a>(line: &'a [u8], label: &mut Label<'a>) -> Option<&'a [u8]> {
    if let Some((number, rest)) = line.strip_prefix(b"[rank").and_then(rank) {
        let rest = rest.strip_prefix(b"]:")?;
        label.rank = Some(number);
        return Some(space(rest));
    }
    let (inside, rest) = until(&line[1..], b']', 160)?;
    if let Some(path) = inside.strip_prefix(b"pod/") {
        label.outer.container = until(path, b'/', 160)?.0;
        return Some(space(rest));
    }
    if let Some((first, more)) = rank(inside) {
        match (more, rest) {
            ([], [b'P', b'E', b'T', b'S', b'C', ..]) => label.rank = Some(first),
            ([], [] | [b' ', ..])
                if !rest.starts_with(b" [20") && label.outer.task.or(label.pid).is_none() =>
            {
                label.outer.task = Some(first)
            }
            ([b',', more @ ..], [b'<', b's', b't', b'd', _, _, _, b'>', b':', rest @ ..]) => {
                label.outer.task = Some(rank(more)?.0);
                return Some(rest);
            }
            // NCCL's own time stamp, and SGLang's with its rank.
            ([b'-', ..], [b' ', rest @ ..]) if inside.len() == 19 => {
                let (host, more) = split_while(rest, is_name_byte);
                return nccl(host, more.strip_prefix(b":")?, label);
            }
            ([b'-', ..], _) if inside.get(19) == Some(&b' ') => {
                label.likely_rank = Some(parallel_rank(&inside[19..])?)
            }
            _ => return None,
        }
        return Some(space(rest));
    }
    let (word, more) = split_while(inside, is_name_byte);
    match (more, rest) {
        // UCX's time stamp.
        ([], [b' ', b'[', ..]) if word.len() == 17 && word[10] == b'.' => Some(space(rest)),
        ([], [b':', rest @ ..]) => {
            let (role, digits) = split_while(word, |byte| !byte.is_ascii_digit());
            let number = rank(digits).filter(|(_, rest)| rest.is_empty())?.0;
            match role {
                b"cli_" => label.rank = Some(number),
                b"default" | b"trainer" | b"worker" => label.local_rank = Some(number),
                _ => return None,
            }
            Some(rest)
        }
        // Open MPI's `[host:pid]`, UCX's `[host:pid:n:tid]`, MVAPICH's `[host:mpi_rank_7]`; not `[file.py:12]`.
        ([b':', more @ ..], _) if !is_source_file(word) && word != b"PID" => {
            if let Some((number, _)) = more.strip_prefix(b"mpi_rank_").and_then(rank) {
                label.rank = Some(number);
            } else {
                let (pid, end) = number(more.trim_ascii_start()).filter(|_| more.len() >= 5)?;
                label.pid = Some(pid).filter(|_| end.is_empty() || end[0] == b':');
                label.pid?;
            }
            label.host = word;
            Some(space(rest))
        }
        _ => None,
    }
}

fn is_source_file(word: &[u8]) -> bool {
    [&b".py"[..], b".cc", b".c", b".cpp", b".h", b".go", b".cu"].iter().any(|ending| word.ends_with(ending))
}

/// A rank label behind a prefix that is not known here, such as a site's own or grep's.
pub fn inner_rank(line: &str) -> Option<(u32, &str)> {
    let rest = crate::text::after(line, "[rank")?;
    let (number, tail) = rank(rest.as_bytes())?;
    Some((number, &rest[rest.len() - space(tail.strip_prefix(b"]:")?).len()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(line: &str, expected: Identity, body: &str) {
        let (label, rest) = Peeler::default().peel(line.as_bytes());
        assert_eq!((label.identity(), str::from_utf8(rest).unwrap()), (expected, body), "{line}");
    }

    #[test]
    fn prefixes_stack() {
        let none = Identity::default;
        let on = |host: &str, pid| Identity { host: Some(host.into()), pid, ..none() };
        check(
            " 9: [default1]:[rank5]:   x",
            Identity { task: Some(9), local_rank: Some(1), rank: Some(5), ..none() },
            "  x",
        );
        check("1: 18: x", Identity { task: Some(18), ..none() }, "x");
        check("w-1: [rank3]: x", Identity { rank: Some(3), ..on("w-1", None) }, "x");
        check("[1,2]<stdout>:n1:40:41 [0] NCCL", Identity { task: Some(2), ..on("n1", Some(40)) }, "NCCL");
        check(
            "2026-04-22T21:34:20.1Z stdout F [2026-04-22 21:34:20] n1:40:41 [0] x",
            on("n1", Some(40)),
            "x",
        );
        check("(A pid=7, ip=10.0.0.5) ERROR 04-29 08:20:50 [a.py:6] x", on("10.0.0.5", Some(7)), "x");
        check("(Worker_TP3 pid=7) x", Identity { pid: Some(7), likely_rank: Some(3), ..none() }, "x");
        check("[n1:04412] x", on("n1", Some(4412)), "x");
    }

    #[test]
    fn ordinary_lines_have_no_label() {
        for line in [
            "KeyError: 'a'",
            "mlx5: n1: got",
            "[a.py:12345] x",
            "[rank4000000000]: x",
            "12:30 lunch",
            "[W1225 11:36:37.6 a.cpp:4] x",
        ] {
            check(line, Identity::default(), line);
        }
    }
}
