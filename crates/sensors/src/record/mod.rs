//! Samples a node's cards, ports and processes while a job runs, in the file formats of Ascend FaultDiag.
//!
//! Each sensor has a thread, so one that hangs delays no other. Once the job has started, nothing that goes wrong
//! here touches it.

mod ascend;
#[doc(hidden)]
pub mod fuzzing;
mod host_metrics;
mod job;
mod journal;
mod nvidia;
mod port_checks;
mod processes;
pub mod procfs;
mod rdma;
mod tool;

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
    sync::{Condvar, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use job::Job;
use journal::Journals;
use processes::Watch;

pub struct Options {
    /// The files go to `HOST/environment_check` below it.
    pub folder: PathBuf,
    pub interval: Duration,
    /// How long one call of a vendor tool may take.
    pub tool_timeout: Duration,
    pub port_checks: bool,
    pub target: Target,
    /// Without a command, stop after this long.
    pub duration: Option<Duration>,
    /// Shows a problem that does not end the recording.
    pub warn: fn(&str),
}

pub enum Target {
    /// Run this, and watch it and its descendants.
    Command(Vec<OsString>),
    /// Watch these and their descendants until they are gone.
    Processes(Vec<u32>),
    /// Watch every process that a launcher gave a rank.
    Ranks,
}

trait Sensor: Send {
    fn sample(&mut self, journals: &mut Journals, stop: &Stop) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Tells the sensors that the job is over.
#[derive(Default)]
struct Stop(Mutex<bool>, Condvar);

impl Stop {
    fn set(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = true;
        self.1.notify_all();
    }

    /// Whether it was set within this time.
    fn comes_within(&self, time: Duration) -> bool {
        let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *self.1.wait_timeout_while(guard, time, |is_set| !*is_set).unwrap_or_else(PoisonError::into_inner).0
    }
}

/// Records until the job ends, and returns its exit status as a shell would give it.
pub fn record(options: &Options) -> io::Result<u8> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let mut job = Job::prepare(&options.target)?;
    let folder = new_folder(&options.folder.join(&host))?;
    let node = ascend::Node::find(options);
    let check = |name: &str| {
        if options.port_checks
            && let Err(error) = port_checks::write(&node, &folder.join(name))
        {
            (options.warn)(&format!("{name}: {error}"));
        }
    };
    check("npu_info_before.txt");
    let watch = match (&options.target, job.start(options.warn)) {
        (_, Err(status)) => {
            // Nothing was sampled, and the corrected command will want the folder.
            let _ = fs::remove_dir_all(&folder);
            return Ok(status);
        }
        (_, Ok(Some(pid))) => Watch::Below(vec![pid]),
        (Target::Processes(pids), _) => Watch::Below(pids.clone()),
        _ => Watch::Ranks,
    };
    let mut sensors: Vec<Box<dyn Sensor>> = vec![Box::new(processes::Processes::new(watch, &folder))];
    sensors.extend(node.sensors());
    sensors.extend(nvidia::Gpus::find(options).map(|gpus| Box::new(gpus) as _));
    sensors.extend(rdma::Ports::find(Path::new("/sys/class/infiniband")).map(|ports| Box::new(ports) as _));

    let stop = Stop::default();
    let status = thread::scope(|scope| {
        for sensor in sensors {
            scope.spawn(|| keep_sampling(sensor, Journals::new(&folder, &host), options, &stop));
        }
        let status = job.wait(options.duration);
        stop.set();
        status
    });
    check("npu_info_after.txt");
    status
}

fn new_folder(node: &Path) -> io::Result<PathBuf> {
    let folder = node.join("environment_check");
    fs::create_dir_all(node).and_then(|()| fs::create_dir(&folder)).map_err(|error| {
        let why = match error.kind() {
            io::ErrorKind::AlreadyExists => "it exists; record once on each node, into a new folder".into(),
            _ => error.to_string(),
        };
        io::Error::other(format!("cannot create {}: {why}", folder.display()))
    })?;
    Ok(folder)
}

fn keep_sampling(mut sensor: Box<dyn Sensor>, mut journals: Journals, options: &Options, stop: &Stop) {
    let mut warned = false;
    let mut report = |outcome: io::Result<()>| match outcome {
        Err(error) if !warned && error.kind() != io::ErrorKind::Interrupted => {
            warned = true;
            (options.warn)(&format!("{error}; recording goes on"));
        }
        _ => {}
    };
    loop {
        let began = Instant::now();
        report(sensor.sample(&mut journals, stop));
        // A slow tool still gets a rest.
        if stop.comes_within(options.interval.saturating_sub(began.elapsed()).max(options.interval / 2)) {
            return report(sensor.finish());
        }
    }
}

/// A reader finds the old content or the new, even if this process is killed.
fn replace(path: &Path, content: &str) -> io::Result<()> {
    let draft = path.with_file_name(format!(".{}.part", path.extension().unwrap_or_default().display()));
    fs::write(&draft, content).and_then(|()| fs::rename(&draft, path)).map_err(|error| {
        let _ = fs::remove_file(&draft);
        io::Error::other(format!("cannot write {}: {error}", path.display()))
    })
}
