//! A conversation in lines of JSON with a child process, and the child's side of it.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError, Sender},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Stop, stop::TICK};

/// Sets our lines apart from those of login scripts and vendor libraries.
const MARK: &str = "rootrank-probe/";
pub(crate) const VERSION: &str = "2";
const LONGEST_LINE: u64 = 64 << 20;
/// Time to clean up after the input has closed, and again after each signal.
const GRACE: Duration = Duration::from_secs(4);

pub(crate) struct Link {
    child: Child,
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<String>,
    complaint: Receiver<String>,
    closed: Option<Instant>,
}

impl Link {
    /// Threads do the reading and writing, so that a child that hangs blocks nobody.
    pub fn spawn(mut command: Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.expect("all three were piped");
        let (input, unsent) = mpsc::channel::<Vec<u8>>();
        let ((printed, output), (complained, complaint)) = (mpsc::sync_channel(1), mpsc::channel());
        let link = Self { child, input: Some(input), output, complaint, closed: None };
        background(move || drop(unsent.iter().try_for_each(|bytes| stdin.write_all(&bytes))))?;
        background(move || drop(ours(stdout).try_for_each(|line| printed.send(line))))?;
        background(move || {
            let last = lines(stderr).filter(|line| !line.trim().is_empty()).last();
            last.into_iter().for_each(|line| drop(complained.send(line.trim().chars().take(400).collect())));
        })?;
        Ok(link)
    }

    /// If the child has gone, that shows when its answer is awaited.
    pub fn write(&self, bytes: impl Into<Vec<u8>>) {
        if let Some(input) = &self.input {
            drop(input.send(bytes.into()));
        }
    }

    pub fn send(&self, request: &impl Serialize) {
        self.write(encode(request));
    }

    pub fn receive<T: DeserializeOwned>(&self, deadline: Instant, stop: &Stop) -> Result<T> {
        loop {
            stop.check()?;
            match self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()).min(TICK)) {
                Ok(line) => return decode::<Result<T, String>>(&line)?.map_err(|error| anyhow!(error)),
                Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => {}
                Err(RecvTimeoutError::Timeout) => bail!("no answer in time"),
                Err(RecvTimeoutError::Disconnected) => match self.complaint.recv_timeout(10 * TICK) {
                    Ok(complaint) => bail!("the process ended: {complaint}"),
                    Err(_) => bail!("the process ended"),
                },
            }
        }
    }

    /// Tells the child to end, without waiting, so that many can end at once.
    pub fn close(&mut self) -> Instant {
        self.input = None;
        *self.closed.get_or_insert_with(Instant::now)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let mut deadline = self.close();
        for signal in [None, Some(Signal::TERM), Some(Signal::KILL)] {
            if let Some(signal) = signal {
                let _ = kill_process(Pid::from_child(&self.child), signal);
            }
            deadline = (deadline + GRACE).max(Instant::now() + TICK);
            while Instant::now() < deadline {
                if !matches!(self.child.try_wait(), Ok(None)) {
                    return;
                }
                thread::sleep(TICK / 4);
            }
        }
    }
}

/// The child's requests. They end, and `stop` is requested, when the parent goes.
pub(crate) struct Requests {
    lines: Receiver<String>,
    stop: Stop,
}

impl Requests {
    pub fn listen(stop: &Stop) -> Result<Self> {
        let ((sender, lines), at_end) = (mpsc::channel(), stop.clone());
        background(move || {
            let _ = ours(io::stdin()).try_for_each(|line| sender.send(line));
            at_end.request();
        })?;
        Ok(Self { lines, stop: stop.clone() })
    }

    pub fn next<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        while !self.stop.is_requested() {
            if let Ok(line) = self.lines.recv_timeout(TICK) {
                return decode(&line).map(Some);
            }
        }
        Ok(None)
    }
}

pub(crate) fn answer<T: Serialize>(result: Result<T>) {
    let line = encode(&result.map_err(|error| format!("{error:#}")));
    // A parent that has gone also closes our input, which ends us.
    let _ = io::stdout().write_all(line.as_bytes());
}

pub(crate) fn background(work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new().stack_size(256 << 10).spawn(work).map(drop).context("cannot start a thread")
}

/// It starts with a line feed, in case another writer left its line open.
pub(crate) fn encode(message: &impl Serialize) -> String {
    format!("\n{MARK}{VERSION} {}\n", serde_json::to_string(message).expect("messages are plain data"))
}

pub(crate) fn decode<T: DeserializeOwned>(line: &str) -> Result<T> {
    match line[MARK.len()..].split_once(' ') {
        Some((VERSION, json)) => serde_json::from_str(json).context("a garbled message"),
        _ => bail!("the two ends run different versions of rootrank"),
    }
}

pub(crate) fn ours(pipe: impl Read) -> impl Iterator<Item = String> {
    lines(pipe).filter(|line| line.starts_with(MARK))
}

fn lines(pipe: impl Read) -> impl Iterator<Item = String> {
    let mut pipe = BufReader::new(pipe);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        let read = pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
        (read > 0).then(|| String::from_utf8_lossy(&line).into_owned())
    })
}
