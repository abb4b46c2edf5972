//! How ranks spent their steps: the plain table that any framework can write, and msprof's.

use std::collections::BTreeMap;

use rootrank_facts::{Arrange, Identity, MAX_RANK, Measure, Measured, StepWork, Work};

use super::{
    Schema,
    cards::HOST,
    number_in,
    table::{Flaw, Table},
};

/// Of all ranks of one file together.
const MAX_STEPS: usize = 1 << 22;

const OPERATION: &[&str] = &["operation", "optype", "op"];
const STAGE: &[&str] = &["stage", "pp_rank", "pp_index"];
const NOT_OVERLAPPED: &str = "communication(not_overlapped)";

pub const PLAIN: Schema = Schema {
    needs: &[&["rank"], &["step"], OPERATION, &["duration"]],
    is_named: |_| false,
    read: read_plain,
};
pub const MSPROF: Schema = Schema {
    needs: &[&["computing"], &[NOT_OVERLAPPED], &["free"]],
    is_named: |name| name.contains("step_trace_time"),
    read: read_msprof,
};

/// Parts of the names of operations in which a rank waits for others.
const COMMUNICATION: [&str; 15] = [
    "send",
    "recv",
    "receive",
    "allreduce",
    "reducescatter",
    "allgather",
    "alltoall",
    "broadcast",
    "bcast",
    "barrier",
    "wait",
    "comm",
    "sync",
    "nccl",
    "hccl",
];

/// For each step, the seconds of working and of waiting.
type Sums = BTreeMap<u64, (f64, f64)>;

#[derive(Default)]
struct Ranks {
    /// By rank or, failing that, by card.
    ranks: BTreeMap<Option<u32>, (Identity, Work, Sums)>,
    count: usize,
}

impl Ranks {
    fn add(
        &mut self,
        key: Option<u32>,
        who: impl FnOnce() -> Identity,
        step: u64,
        (working, waiting): (f64, f64),
    ) -> Result<&mut Work, Flaw> {
        if self.count == MAX_STEPS {
            return Err(Flaw::Bad(format!("ranks times steps exceed {MAX_STEPS}; trace fewer steps")));
        }
        let new = || (who(), Work::default(), BTreeMap::new());
        let (_, work, steps) = self.ranks.entry(key).or_insert_with(new);
        self.count += usize::from(!steps.contains_key(&step));
        let sums = steps.entry(step).or_default();
        *sums = (sums.0 + working, sums.1 + waiting);
        Ok(work)
    }

    fn finish(self) -> Vec<Measure> {
        let step =
            |(step, (working, waiting))| StepWork { step, working: working as f32, waiting: waiting as f32 };
        let measure = |(who, work, steps): (_, Work, BTreeMap<_, _>)| Measure {
            who,
            data: Measured::Work(Work { steps: steps.into_iter().map(step).collect(), ..work }),
        };
        self.ranks.into_values().map(measure).collect()
    }
}

fn read_plain(_: &str, table: &mut Table) -> Vec<Measure> {
    let (operation, stage, host) = (table.column(OPERATION), table.column(STAGE), table.column(HOST));
    let [rank, step, duration, kind, card] =
        ["rank", "step", "duration", "kind", "device"].map(|name| table.column(&[name]));
    let mut ranks = Ranks::default();
    table.each_row(|row| {
        let mut name = row.text(operation).ok_or(Flaw::Gap)?.to_ascii_lowercase();
        name.retain(|c| c.is_ascii_alphanumeric());
        let waits = match row.text(kind).map(str::to_ascii_lowercase).as_deref() {
            Some("communication") => true,
            Some("compute") => false,
            Some(_) => return Err(row.bad(kind, "is neither compute nor communication")),
            None => COMMUNICATION.iter().any(|word| name.contains(word)),
        };
        let seconds = row.number(duration)?.ok_or(Flaw::Gap)?;
        let (rank, step) = (row.index(rank)?.ok_or(Flaw::Gap)?, row.whole(step)?.ok_or(Flaw::Gap)?);
        let (stage, device) = (row.index(stage)?, row.index(card)?);
        let who = || Identity {
            rank: Some(rank),
            host: row.text(host).map(Into::into),
            device,
            ..Identity::default()
        };
        let work =
            ranks.add(Some(rank), who, step as u64, if waits { (0.0, seconds) } else { (seconds, 0.0) })?;
        work.stage = work.stage.or(stage);
        work.pipelined |= waits && (name.contains("send") || name.contains("rec"));
        Ok(())
    });
    ranks.finish()
}

/// One rank's `step_trace_time.csv`, or `cluster_step_trace_time.csv` with all of them. Times are in µs.
fn read_msprof(path: &str, table: &mut Table) -> Vec<Measure> {
    let [step, kind, index, card, computing, waiting, free, bubble] =
        ["step", "type", "index", "device_id", "computing", NOT_OVERLAPPED, "free", "bubble"]
            .map(|name| table.column(&[name]));
    let (stage, named) = (table.column(&["pp_index"]), named_by_folders(path));
    let (mut ranks, mut stages) = (Ranks::default(), BTreeMap::new());
    table.each_row(|row| {
        if row.text(kind).is_some_and(|kind| kind.eq_ignore_ascii_case("stage")) {
            let members = row.text(index).unwrap_or_default().split(|c: char| !c.is_ascii_digit());
            let members: Vec<u32> =
                members.filter_map(|rank| rank.parse().ok()).filter(|&rank| rank <= MAX_RANK).collect();
            stages.extend(members.iter().map(|&rank| (rank, members[0])));
            return Ok(());
        }
        let seconds = |column| Ok(row.number(column)?.ok_or(Flaw::Gap)? / 1e6);
        // A card is free while it waits for its own host, which makes a rank as late as slow computing does.
        let spent = (seconds(computing)? + seconds(free)?, seconds(waiting)?);
        let (device, stage, in_bubble) = (row.index(card)?, row.index(stage)?, row.number(bubble)?);
        let rank = if index.exists() { Some(row.index(index)?.ok_or(Flaw::Gap)?) } else { named.rank };
        let who = || {
            if index.exists() {
                Identity { rank, ..Identity::default() }
            } else {
                Identity { device, ..named.clone() }
            }
        };
        let work = ranks.add(rank.or(device), who, row.whole(step)?.unwrap_or(0.0) as u64, spent)?;
        work.stage = stage;
        work.pipelined |= in_bubble.is_some_and(|time| time > 0.0);
        Ok(())
    });
    let mut leaders: Vec<_> = stages.values().copied().collect();
    leaders.arrange();
    leaders.dedup();
    for (rank, (_, work, _)) in &mut ranks.ranks {
        let listed = || leaders.binary_search(stages.get(rank.as_ref()?)?).ok();
        work.stage = work.stage.or(listed().map(|stage| stage as u32));
    }
    ranks.finish()
}

/// The profiler names a rank's folder `HOST_PID_TIME_ascend_pt`, and users put `rank3` or `rank_3` in the path.
fn named_by_folders(path: &str) -> Identity {
    let mut who = Identity::default();
    for folder in path.rsplit(rootrank_facts::paths::SEPARATORS).take(4) {
        let digits = folder.strip_prefix("rank").map(|rest| rest.trim_start_matches(['_', '-']));
        let rank = digits.and_then(|digits| digits.split(['_', '-', '.']).next()?.parse().ok());
        who.rank = who.rank.or(rank.filter(|&rank| rank <= MAX_RANK));
        if let [_, "ascend", _, pid, host] = folder.rsplitn(5, '_').collect::<Vec<_>>()[..]
            && let (Ok(pid), None) = (pid.parse(), rank)
        {
            (who.host, who.pid) = (Some(host.into()), Some(pid));
        }
    }
    who
}

/// `profiler_info_3.json` gives the rank of the tables in the folders beside it.
pub fn noted_rank(name: &str) -> Option<u32> {
    number_in(name, "profiler_info_", ".json").filter(|&rank| rank <= MAX_RANK)
}

pub fn rank_note(rank: u32) -> Measure {
    Measure {
        who: Identity { rank: Some(rank), ..Identity::default() },
        data: Measured::Work(Work::default()),
    }
}
