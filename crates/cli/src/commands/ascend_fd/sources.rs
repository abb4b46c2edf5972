//! The flags that name one node's logs.

use std::path::PathBuf;

use clap::Args;
use rootrank_ascend_fd::collection::{Collection, Part};

#[derive(Args)]
#[command(rename_all = "snake_case", next_help_heading = "Input")]
pub struct Sources {
    /// The folder with all the logs of one node; each flag below replaces its part of it
    #[arg(short, long, value_name = "DIR")]
    input_path: Option<PathBuf>,
    /// CANN's logs
    #[arg(long, value_name = "DIR")]
    process_log: Option<PathBuf>,
    /// messages, dmesg and the like
    #[arg(long, value_name = "DIR")]
    host_log: Option<PathBuf>,
    /// slog and hisi_logs
    #[arg(long, value_name = "DIR")]
    device_log: Option<PathBuf>,
    /// npu_info files and metrics
    #[arg(long, value_name = "DIR")]
    env_check: Option<PathBuf>,
    /// MindCluster's logs
    #[arg(long, value_name = "DIR")]
    dl_log: Option<PathBuf>,
    /// MindIE's logs
    #[arg(long, value_name = "DIR")]
    mindie_log: Option<PathBuf>,
    /// AMCT's logs
    #[arg(long, value_name = "DIR")]
    amct_log: Option<PathBuf>,
    /// The management controller's dump
    #[arg(long, value_name = "DIR")]
    bmc_log: Option<PathBuf>,
    /// The switch's logs
    #[arg(long, value_name = "DIR")]
    lcne_log: Option<PathBuf>,
    /// Another name for the switch's logs
    #[arg(long, value_name = "DIR")]
    bus_log: Option<PathBuf>,
    /// The logs of PyMotor and vLLM
    #[arg(long, value_name = "DIR")]
    pymotor_vllm_log: Option<PathBuf>,
    /// Your own logs, of which the stored settings may pick some
    #[arg(long, value_name = "DIR")]
    custom_log: Option<PathBuf>,
    /// The job's console output
    #[arg(long, value_name = "PATH", num_args = 1..)]
    train_log: Vec<PathBuf>,
}

impl From<Sources> for Collection {
    fn from(flags: Sources) -> Self {
        let folders = [
            (Part::Process, flags.process_log),
            (Part::Host, flags.host_log),
            (Part::Device, flags.device_log),
            (Part::Environment, flags.env_check),
            (Part::Platform, flags.dl_log),
            (Part::Mindie, flags.mindie_log),
            (Part::Amct, flags.amct_log),
            (Part::Bmc, flags.bmc_log),
            (Part::Lcne, flags.lcne_log),
            (Part::Lcne, flags.bus_log),
            (Part::Vllm, flags.pymotor_vllm_log),
            (Part::Custom, flags.custom_log),
        ];
        let folders = folders.into_iter().filter_map(|(part, path)| Some((part, path?)));
        let consoles = flags.train_log.into_iter().map(|path| (Part::Train, path));
        Self { input: flags.input_path, parts: folders.chain(consoles).collect() }
    }
}
