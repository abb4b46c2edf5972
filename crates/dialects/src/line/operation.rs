//! `HCCL_ENTRY_LOG_ENABLE`: one line for each operator, which can be every line of a gigabyte.

use std::cell::RefCell;

use rootrank_facts::{Fact, Group, Operation, OperationKind, OperationLog, Says};
use rootrank_rules::{Memo, digits};

use crate::text;

const MAX_KINDS: usize = 4096;

/// The operator logs of one process in one file.
#[derive(Clone, Default)]
pub struct Logs {
    logs: Vec<OperationLog>,
    known: rustc_hash::FxHashMap<u64, (usize, usize)>,
}

impl Logs {
    /// Returns whether the line was an operator.
    pub fn read(&mut self, line: &[u8], number: u64) -> bool {
        let Some(fields) = Fields::of(line) else { return false };
        let [head, count, data_type, stream] = [fields.head, fields.count, fields.data_type, fields.stream]
            .map(|(start, end)| &line[start as usize..end as usize]);
        let call = Call { head, data_type, stream };
        let count = count.iter().take(18).fold(0, |sum, digit| sum * 10 + u64::from(digit & 15));
        let key = text::key(&call);
        if let Some((log, kind)) = self.known.get(&key).copied().or_else(|| add_kind(self, key, &call)) {
            self.logs[log].push(Operation { kind, count, line: number });
        }
        true
    }

    pub fn finish(&mut self) -> impl Iterator<Item = Fact> {
        self.logs.drain(..).map(|mut log| {
            log.packed.shrink_to_fit();
            Fact { line: log.last_line, time: None, text: String::new(), says: Says::Operations(log.into()) }
        })
    }
}

#[derive(Hash)]
struct Call<'a> {
    /// From `Entry-Hccl` to the end of the tag.
    head: &'a [u8],
    data_type: &'a [u8],
    stream: &'a [u8],
}

/// Where the message begins in an operator's line.
#[inline]
pub fn start(line: &[u8]) -> Option<u8> {
    let head = &line[..line.len().min(200)];
    let is_entry = |&at: &usize| head[at..].starts_with(b"Entry-Hccl") && head[..at].ends_with(b"]");
    text::places(head, *b"E").find(is_entry).filter(|&at| is_call(&line[at..])).map(|at| at as u8)
}

/// Whether a message is an operator's, and not that of another entry point such as a communicator's creation.
#[inline]
fn is_call(message: &[u8]) -> bool {
    message.starts_with(b"Entry-Hccl")
        && text::places(message, *b"[").find(|&at| at >= 14).is_some_and(|at| message[..at].ends_with(b"tag"))
}

/// Where the values start and end in an operator's line.
#[derive(Clone, Copy, Default)]
struct Fields {
    head: (u32, u32),
    count: (u32, u32),
    data_type: (u32, u32),
    stream: (u32, u32),
}

impl Fields {
    /// A job repeats a few operators, on the same buffers.
    #[inline]
    fn of(line: &[u8]) -> Option<Self> {
        thread_local!(static KNOWN: RefCell<Memo<Option<Fields>>> = RefCell::default());
        let template = digits::template(line, 0);
        KNOWN.with_borrow_mut(|known| {
            known.get(template).copied().unwrap_or_else(|| {
                let fields = Self::find(line);
                known.set(template, fields);
                fields
            })
        })
    }

    #[cold]
    fn find(line: &[u8]) -> Option<Self> {
        let (mut fields, mut start) = (None::<Self>, 0);
        for end in text::places(line, *b"]") {
            let field = &line[start..end];
            let text = field.strip_prefix(b",").unwrap_or(field).trim_ascii_start();
            let place = |value: &[u8]| ((end - value.len()) as u32, end as u32);
            let value =
                |keys: &[&str]| keys.iter().find_map(|key| text.strip_prefix(key.as_bytes())).map(place);
            match &mut fields {
                None if is_call(text) => fields = Some(Self { head: place(text), ..Self::default() }),
                None if end > 200 => break,
                None => {}
                Some(fields) => {
                    fields.count = value(&["count[", "sendCount[", "recvCount["]).unwrap_or(fields.count);
                    fields.data_type = value(&["dataType[", "sendType["]).unwrap_or(fields.data_type);
                    if let Some(stream) = value(&["streamId["]) {
                        fields.stream = stream;
                        break;
                    }
                }
            }
            start = end + 1;
        }
        fields
    }
}

fn add_kind(logs: &mut Logs, key: u64, call: &Call) -> Option<(usize, usize)> {
    let head = crate::text::of(call.head);
    let name =
        head.strip_prefix("Entry-Hccl")?.split(':').next()?.trim_end_matches("Inner").trim_end_matches("V2");
    let tag = head.split_once('[')?.1;
    let group = group(tag.split_once('_').map_or(tag, |(_, group)| group));
    let kind = OperationKind {
        name: name.into(),
        data_type: crate::text::of(call.data_type).into(),
        stream: text::leading(&crate::text::of(call.stream)).unwrap_or(0),
        uneven: is_uneven(name),
        pairwise: is_pairwise(name),
        text: head.to_string(),
    };
    if logs.known.len() == MAX_KINDS {
        return None;
    }
    let log = logs.logs.iter().position(|log| log.group == group).unwrap_or_else(|| {
        logs.logs.push(OperationLog { group, ..OperationLog::default() });
        logs.logs.len() - 1
    });
    logs.logs[log].kinds.push(kind);
    Some(*logs.known.entry(key).or_insert((log, logs.logs[log].kinds.len() - 1)))
}

pub fn is_uneven(operation: &str) -> bool {
    operation.ends_with(['V', 'v']) || operation.ends_with("VC")
}

pub fn is_pairwise(operation: &str) -> bool {
    operation.contains("Send") || operation.contains("Rec")
}

/// `ROOTIP%NIC_PORT_DEV_MICROSECONDS` is unique; a framework's name is not.
pub fn group(identifier: &str) -> Group {
    let digits = identifier.bytes().rev().take_while(u8::is_ascii_digit).count();
    let is_unique = digits >= 13 && identifier[..identifier.len() - digits].ends_with('_');
    match identifier {
        _ if is_unique => Group { id: Some(identifier.into()), ..Group::default() },
        "hccl_world_group" => Group { world: true, ..Group::named(identifier) },
        _ => Group::named(identifier),
    }
}
