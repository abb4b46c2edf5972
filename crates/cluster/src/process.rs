//! Runs one local process with a limit on its time and on its output.

use std::{
    io::{self, Read, Write},
    os::fd::AsFd,
    process::{Child, Command, ExitStatus, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::ioctl_fionbio,
    process::{Pid, Signal, kill_process},
};

use crate::Failure;

/// Time for `srun` to give its allocation back before it is killed.
const GRACE: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(20);
const CHUNK: usize = 64 << 10;
const KEPT_ERRORS: usize = 4 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub time: Duration,
    /// Of standard output.
    pub bytes: u64,
}

pub(crate) struct Ended {
    /// `None` if its time ran out.
    pub status: Option<ExitStatus>,
    /// The end of standard error.
    pub errors: String,
}

impl Ended {
    /// The last lines of standard error, or else the status.
    pub fn complaint(&self) -> String {
        let lines: Vec<_> = self.errors.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        match self.status {
            Some(status) if lines.is_empty() => status.to_string(),
            _ => lines[lines.len().saturating_sub(2)..].join("; ").chars().take(400).collect(),
        }
    }

    pub fn result(&self, limits: Limits) -> Result<(), Failure> {
        match self.status {
            None => Err(Failure::Slow(limits.time.as_secs())),
            Some(status) if status.success() => Ok(()),
            Some(_) => Err(Failure::Failed(self.complaint())),
        }
    }
}

/// Runs a local command, such as a query to a scheduler.
pub fn ask(command: Command, limits: Limits, output: &mut dyn Write) -> Result<(), Failure> {
    run(command, &mut io::empty(), limits, output)?.result(limits)
}

/// As [`ask`], for a tool that fails with status 0: gives the last lines of its standard error.
pub fn ask_for_complaint(
    command: Command,
    limits: Limits,
    output: &mut dyn Write,
) -> Result<String, Failure> {
    let ended = run(command, &mut io::empty(), limits, output)?;
    ended.result(limits).map(|()| ended.complaint())
}

pub(crate) fn run(
    mut command: Command,
    input: &mut dyn Read,
    limits: Limits,
    output: &mut dyn Write,
) -> Result<Ended, Failure> {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.map_err(|error| {
        Failure::Refused(format!("cannot run {}: {error}", command.get_program().display()))
    })?;
    let ended = exchange(&mut child, input, limits, output);
    stop(child);
    ended.map_err(|error| Failure::Failed(error.to_string()))
}

/// Polls, and does not wait for the pipes to close: a shared ssh connection holds them open for good.
fn exchange(
    child: &mut Child,
    input: &mut dyn Read,
    limits: Limits,
    output: &mut dyn Write,
) -> io::Result<Ended> {
    let began = Instant::now();
    let mut stdin = unblocked(child.stdin.take())?;
    let mut stdout = unblocked(child.stdout.take())?;
    let mut stderr = unblocked(child.stderr.take())?;
    let (mut unsent, mut errors, mut written) = (Vec::new(), Vec::new(), 0);
    let mut buffer = vec![0; CHUNK];
    loop {
        let status = child.try_wait()?;
        if let Some(pipe) = &mut stdin {
            if unsent.is_empty() {
                input.take(CHUNK as u64).read_to_end(&mut unsent)?;
            }
            match pipe.write(&unsent) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                // Why the reader left shows in its status.
                Ok(0) | Err(_) => stdin = None,
                Ok(sent) => drop(unsent.drain(..sent)),
            }
        }
        let printed = drain(&mut stdout, &mut buffer)?;
        written += printed as u64;
        if written > limits.bytes {
            return Err(io::Error::other(format!("its output is larger than {} bytes", limits.bytes)));
        }
        output.write_all(&buffer[..printed])?;
        let complained = drain(&mut stderr, &mut buffer)?;
        errors.extend_from_slice(&buffer[..complained]);
        errors.drain(..errors.len().saturating_sub(KEPT_ERRORS));
        let is_over = status.is_some() && printed + complained == 0;
        if is_over || began.elapsed() > limits.time {
            let errors = String::from_utf8_lossy(&errors).into_owned();
            return Ok(Ended { status: status.filter(|_| is_over), errors });
        }
        let mut pipes = Vec::from_iter(stdin.iter().map(|pipe| PollFd::new(pipe, PollFlags::OUT)));
        pipes.extend(stdout.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        pipes.extend(stderr.iter().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        // An interrupted poll only makes the next turn come early.
        let _ = poll(&mut pipes, Some(&Timespec { tv_sec: 0, tv_nsec: TICK.subsec_nanos().into() }));
    }
}

fn unblocked<P: AsFd>(pipe: Option<P>) -> io::Result<Option<P>> {
    pipe.iter().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
    Ok(pipe)
}

/// Reads what is there, and closes the pipe at its end.
fn drain(pipe: &mut Option<impl Read>, buffer: &mut [u8]) -> io::Result<usize> {
    match pipe.as_mut().map(|pipe| pipe.read(buffer)) {
        Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        None | Some(Ok(0)) => {
            *pipe = None;
            Ok(0)
        }
        Some(result) => result,
    }
}

/// Gives up on a child that even SIGKILL does not end, as one stuck in a dead mount.
fn stop(mut child: Child) {
    for signal in [Signal::TERM, Signal::KILL] {
        if is_running(&mut child) && kill_process(Pid::from_child(&child), signal).is_ok() {
            let sent = Instant::now();
            while is_running(&mut child) && sent.elapsed() < GRACE {
                thread::sleep(TICK);
            }
        }
    }
}

fn is_running(child: &mut Child) -> bool {
    matches!(child.try_wait(), Ok(None))
}
