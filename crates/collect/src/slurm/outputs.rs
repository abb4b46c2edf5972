//! Works out where a job wrote its output. Accounting before Slurm 24.05 does not store that.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Read,
    path::Path,
};

use rootrank_facts::Arrange;

use super::{Slurm, record::JobRecord};
use crate::places::matching;

const LONGEST_SCRIPT: u64 = 1 << 20;

/// For each number, the logs that have it in their name.
type Numbered = HashMap<String, Vec<String>>;

/// The default asks Slurm nothing, since thousands of jobs would be as many questions.
#[derive(Default)]
pub struct Finder<'s> {
    slurm: Option<&'s Slurm>,
    /// Each folder is listed once.
    folders: HashMap<String, Numbered>,
}

impl<'s> Finder<'s> {
    pub fn asking(slurm: &'s Slurm) -> Self {
        Self { slurm: Some(slurm), ..Self::default() }
    }

    /// Absolute paths, with `*` for what differs between tasks.
    pub fn patterns(&mut self, job: &JobRecord) -> Vec<String> {
        let mut batch = job.outputs.clone();
        if batch.is_empty() {
            batch = named_in(&job.submit_line);
            batch.extend(
                script(self.slurm, job).lines().filter(|line| line.starts_with("#SBATCH")).flat_map(named_in),
            );
        }
        let is_known = !job.outputs.is_empty();
        batch.push(if job.array.is_some() { "slurm-%A_%a.out" } else { "slurm-%j.out" }.into());
        let steps = job.step_lines.iter().flat_map(|line| named_in(line));
        let absolute = |pattern: String| {
            Path::new(&job.folder).join(expand(&pattern, job)).to_string_lossy().into_owned()
        };
        // A command line is stored without its quotes, and `-o` may be the program's own option. So a guess
        // counts only if it has a `%` or exists.
        let named = batch.into_iter().chain(steps).enumerate().filter_map(|(at, pattern)| {
            let is_sure = at < job.outputs.len() || pattern.contains('%') && !pattern.starts_with("slurm-%");
            Some(absolute(pattern)).filter(|path| {
                !path.starts_with("/dev/")
                    && (is_sure || matching(path).iter().any(|path| Path::new(path).is_file()))
            })
        });
        let mut patterns: Vec<_> = named.collect();
        if !is_known && patterns.iter().all(|pattern| matching(pattern).is_empty()) {
            let numbered =
                self.folders.entry(job.folder.clone()).or_insert_with(|| numbered_files(&job.folder));
            if let Some(files) = numbered.get(&job.number) {
                return files.clone();
            }
            if patterns.is_empty() {
                patterns.push(absolute("slurm-%j.out".into()));
            }
        }
        patterns.arrange();
        patterns.dedup();
        patterns
    }
}

/// The stored script if the site keeps them, or else the file as it is now.
fn script(slurm: Option<&Slurm>, job: &JobRecord) -> String {
    let stored = slurm.and_then(|slurm| slurm.ask("sacct", &["--jobs", &job.number, "--batch-script"]).ok());
    let files = job.submit_line.split(' ').skip(1).map(|word| Path::new(&job.folder).join(word));
    let texts = files.filter(|path| path.is_file()).filter_map(|path| {
        let mut text = String::new();
        File::open(path).ok()?.take(LONGEST_SCRIPT).read_to_string(&mut text).ok().map(|_| text)
    });
    stored.into_iter().chain(texts).find(|text| text.contains("#SBATCH")).unwrap_or_default()
}

/// The values of `-o` and `-e` in a command line.
pub fn named_in(line: &str) -> Vec<String> {
    let mut words = line.split_whitespace();
    let mut values = Vec::new();
    while let Some(word) = words.next() {
        let value = match word {
            "-o" | "-e" | "--output" | "--error" => words.next(),
            _ => ["--output=", "--error=", "-o", "-e"].iter().find_map(|option| word.strip_prefix(option)),
        };
        values.extend(value.map(|value| value.trim_matches(['"', '\'']).to_owned()));
    }
    values
}

/// See "filename pattern" in sbatch(1).
pub fn expand(pattern: &str, job: &JobRecord) -> String {
    if pattern.contains('\\') {
        return pattern.replace('\\', "");
    }
    let (mut path, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        let (digits, after) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        let width = digits.parse().unwrap_or(0).min(10);
        let padded = |number: &str| format!("{number:0>width$}");
        let mut letters = after.chars();
        path += before;
        path += &match letters.next() {
            Some('j') => padded(&job.number),
            Some('J') => padded(&job.number) + "*",
            Some('A') => padded(job.array.as_ref().map_or(&job.number, |(array, _)| array)),
            Some('a') => job.array.as_ref().map_or("*".into(), |(_, task)| padded(task)),
            Some('u') => job.user.clone(),
            Some('x') => job.name.clone(),
            Some('%') => "%".into(),
            _ => "*".into(),
        };
        rest = letters.as_str();
    }
    path + rest
}

/// The last resort: logs in the job's folder, or one of its log folders, with the job's number in their name.
fn numbered_files(folder: &str) -> Numbered {
    let folders = ["", "log", "logs", "out", "output", "slurm"].map(|name| Path::new(folder).join(name));
    let mut numbered = Numbered::new();
    for entry in folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if [".out", ".err", ".log"].iter().any(|ending| name.ends_with(ending)) {
            for number in name.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
                numbered.entry(number.into()).or_default().push(entry.path().to_string_lossy().into_owned());
            }
        }
    }
    numbered
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_of_a_command_line_are_filled_in() {
        let job = JobRecord {
            number: "9".into(),
            array: Some(("7".into(), "2".into())),
            name: "a b".into(),
            ..JobRecord::default()
        };
        let line = "srun -N2 -o %x-%4j.%t --error='%A_%a-100%%' --exclusive ./a";
        assert_eq!(
            Vec::from_iter(named_in(line).iter().map(|pattern| expand(pattern, &job))),
            ["a b-0009.*", "7_2-100%"]
        );
        assert_eq!(expand(r"\%j-%x", &job), "%j-%x");
    }
}
