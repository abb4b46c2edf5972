//! The ways to reach a node, and what their failures mean.

use std::{
    env,
    fs::File,
    io::{self, Read, Write},
    process::Command,
};

use crate::{
    Failure, Limits, Script,
    process::{self, Ended},
    quote,
    script::{BOOTSTRAP, GREETING},
};

/// `options` are the user's own, and go before ours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// This machine.
    Local,
    Ssh {
        host: String,
        options: Vec<String>,
    },
    Slurm {
        node: String,
        allocation: Allocation,
        options: Vec<String>,
    },
    Pod {
        pod: String,
        container: Option<String>,
        options: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Allocation {
    /// Beside the steps of this running job.
    Within(String),
    /// A job of one task, if it can start at once.
    Fresh,
}

/// Words of ssh, srun and kubectl for a node that sent nothing back. A closed port is an answer.
const SILENCE: &[&str] = &[
    "Connection timed out",
    "connection timed out",
    "Operation timed out",
    "No route to host",
    "no route to host",
    "Host is down",
    "i/o timeout",
];
/// How kubectl passes on a failure of the API server. Without one of these, it did not reach that server.
const FROM_API_SERVER: &[&str] = &["Error from server", "Internal error occurred", "error dialing backend"];
/// Of the variables that a surrounding job leaves, these say where and as whom to submit. The others
/// would shape our step like the job's own, or send its output to a file.
const SLURM_SITE_VARIABLES: &[&str] = &[
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JWT",
    "SLURM_CLUSTERS",
    "SLURM_ACCOUNT",
    "SLURM_QOS",
    "SLURM_RESERVATION",
];
const LONGEST_CONNECT: u64 = 15;
const LONGEST_QUEUE: u64 = 10;

impl Route {
    /// The local command, which reads the script from its standard input.
    pub fn command(&self, limits: Limits) -> Command {
        let half = (limits.time.as_secs() / 2).max(1);
        let shell = ["sh", "-c", BOOTSTRAP];
        let mut command = Command::new(self.tool());
        match self {
            Self::Local => command.args(&shell[1..]),
            // In batch mode a question about a host key is answered with no. A port that the user's
            // configuration forwards could be opened only once, and its `RemoteCommand` forbids ours.
            // OpenSSH before 7.6 does not know that option, and a list of unknown ones replaces the user's.
            Self::Ssh { host, options } => command
                .args(options)
                .args(["-T", "-o", "BatchMode=yes", "-o", "ClearAllForwardings=yes"])
                .args(["-o", "IgnoreUnknown=*", "-o", "RemoteCommand=none", "-o"])
                .arg(format!("ConnectTimeout={}", half.min(LONGEST_CONNECT)))
                .args(["--", host, &shell.map(quote).join(" ")]),
            Self::Slurm { node, allocation, options } => {
                for name in variables() {
                    let is_slurms = name.starts_with("SLURM_") || name.starts_with("SRUN_");
                    if is_slurms && !SLURM_SITE_VARIABLES.contains(&name.as_str()) {
                        command.env_remove(name);
                    }
                }
                command.args(options);
                match allocation {
                    Allocation::Within(job) => command.arg(format!("--jobid={job}")).arg("--overlap"),
                    Allocation::Fresh => command.arg(format!("--time={}", limits.time.as_secs() / 60 + 1)),
                };
                command
                    .arg(format!("--immediate={}", half.min(LONGEST_QUEUE)))
                    .arg(format!("--nodelist={node}"))
                    .args([
                        "--nodes=1",
                        "--ntasks=1",
                        "--job-name=rootrank",
                        "--mpi=none",
                        "--chdir=/",
                        "--quiet",
                    ])
                    .args(shell)
            }
            Self::Pod { pod, container, options } => command
                .args(options)
                .args(["exec", "--stdin", pod])
                .args(container.iter().map(|container| format!("--container={container}")))
                .arg("--")
                .args(shell),
        };
        command
    }

    pub fn tool(&self) -> &'static str {
        match self {
            Self::Local => "sh",
            Self::Ssh { .. } => "ssh",
            Self::Slurm { .. } => "srun",
            Self::Pod { .. } => "kubectl",
        }
    }

    /// Whether the tools take this for a name and nothing else: no option, no file of hosts, and nothing
    /// that a shell in the user's `ProxyCommand` would act on.
    pub fn is_name(name: &str) -> bool {
        name.len() <= 255
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:@".contains(&byte))
    }

    /// Runs the script, and writes what it prints to `output`.
    pub fn run(&self, script: &Script, limits: Limits, output: &mut dyn Write) -> Result<(), Failure> {
        if let Self::Ssh { host: name, .. } | Self::Slurm { node: name, .. } | Self::Pod { pod: name, .. } =
            self
            && !Self::is_name(name)
        {
            return Err(Failure::Refused(format!("{name:?} is not a host name")));
        }
        let input: Box<dyn Read> = match &script.input {
            None => Box::new(io::empty()),
            Some(path) => Box::new(
                File::open(path)
                    .map_err(|error| Failure::Failed(format!("cannot read {}: {error}", path.display())))?,
            ),
        };
        let mut input = io::Cursor::new(script.as_line()).chain(input);
        let mut output = AfterGreeting { before: Some(Vec::new()), output };
        let ended = process::run(self.command(limits), &mut input, limits, &mut output)?;
        if output.before.is_none() { ended.result(limits) } else { Err(self.never_began(&ended, limits)) }
    }

    fn never_began(&self, ended: &Ended, limits: Limits) -> Failure {
        let complaint = format!(
            "{}: {}",
            self.tool(),
            ended.complaint().trim_start_matches(&format!("{}: ", self.tool()))
        );
        let says = |any: &[&str]| any.iter().any(|words| ended.errors.contains(words));
        let is_about_node = !matches!(self, Self::Pod { .. }) || says(FROM_API_SERVER);
        match ended.status {
            // With srun and kubectl, the delay may as well be the controller's.
            None if !matches!(self, Self::Ssh { .. }) => Failure::Slow(limits.time.as_secs()),
            None => Failure::Silent(format!("ssh: no shell after {} s", limits.time.as_secs())),
            Some(_) if is_about_node && says(SILENCE) => Failure::Silent(complaint),
            Some(_) => Failure::Refused(complaint),
        }
    }
}

/// One of Slurm's tools for asking, without the user's standing filters, which could hide the job or its nodes.
pub fn slurm_query(tool: &str) -> Command {
    let mut command = Command::new(tool);
    for name in variables().filter(|name| name.starts_with("SQUEUE_") || name.starts_with("SINFO_")) {
        command.env_remove(name);
    }
    command
}

fn variables() -> impl Iterator<Item = String> {
    env::vars_os().filter_map(|(name, _)| name.into_string().ok())
}

/// Drops all up to the end of the greeting.
struct AfterGreeting<'a> {
    before: Option<Vec<u8>>,
    output: &'a mut dyn Write,
}

impl Write for AfterGreeting<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(before) = &mut self.before else { return self.output.write(bytes) };
        before.extend_from_slice(bytes);
        let line = format!("{GREETING}\n");
        match memchr::memmem::find(before, line.as_bytes()) {
            Some(at) => {
                self.output.write_all(&before[at + line.len()..])?;
                self.before = None;
            }
            None => drop(before.drain(..before.len().saturating_sub(line.len()))),
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::{os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

    use super::*;

    #[test]
    fn a_closed_door_is_not_silence() {
        let limits = Limits { time: Duration::from_secs(9), bytes: 1 };
        let is_silent = |errors: &str| {
            let ended = Ended { status: Some(ExitStatus::from_raw(255 << 8)), errors: errors.into() };
            let route = Route::Ssh { host: "n1".into(), options: Vec::new() };
            matches!(route.never_began(&ended, limits), Failure::Silent(_))
        };
        assert!(is_silent("ssh: connect to host n1 port 22: No route to host"));
        assert!(is_silent("Connection timed out during banner exchange"));
        assert!(!is_silent("ssh: connect to host n1 port 22: Connection refused"));
        assert!(!is_silent("Access denied by pam_slurm_adopt: you have no active jobs on this node"));
        assert!(!is_silent("Host key verification failed."));
    }

    #[test]
    fn an_api_server_out_of_reach_is_no_silent_node() {
        let limits = Limits { time: Duration::from_secs(9), bytes: 1 };
        let is_silent = |errors: &str| {
            let ended = Ended { status: Some(ExitStatus::from_raw(1 << 8)), errors: errors.into() };
            let route = Route::Pod { pod: "p".into(), container: None, options: Vec::new() };
            matches!(route.never_began(&ended, limits), Failure::Silent(_))
        };
        let backend = "Error from server: error dialing backend: dial tcp 10.0.0.5:10250: ";
        assert!(is_silent(&format!("{backend}i/o timeout")));
        assert!(is_silent(&format!("{backend}connect: connection timed out")));
        assert!(!is_silent(&format!("{backend}connect: connection refused")));
        assert!(!is_silent("Unable to connect to the server: dial tcp 10.0.0.1:6443: i/o timeout"));
    }

    #[test]
    fn login_chatter_is_dropped_however_it_is_cut() {
        let sent = format!("Welcome{GREETING}\nresult");
        for size in 1..sent.len() {
            let mut output = Vec::new();
            let mut filter = AfterGreeting { before: Some(Vec::new()), output: &mut output };
            sent.as_bytes().chunks(size).for_each(|chunk| filter.write_all(chunk).unwrap());
            assert_eq!(output, b"result");
        }
    }
}
