//! A progress bar on standard error: only on a terminal, and only once a run takes long.

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::Ordering::Relaxed,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};
use rootrank_pipeline::{Options, Progress};

const PATIENCE: Duration = Duration::from_millis(700);
const REDRAW: Duration = Duration::from_millis(100);

pub fn show<T>(options: &Options, work: impl FnOnce(&Options) -> T) -> T {
    if !io::stderr().is_terminal() {
        return work(options);
    }
    let progress = Arc::new(Progress::default());
    let options = &Options { progress: Some(Arc::clone(&progress)), ..options.clone() };
    thread::scope(|scope| {
        // The sender is dropped when the work ends, however it ends.
        let (_working, ended) = mpsc::channel();
        scope.spawn(move || draw(&progress, &ended));
        work(options)
    })
}

fn draw(progress: &Progress, ended: &Receiver<()>) {
    let is_working_after = |time| ended.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
    if !is_working_after(PATIENCE) {
        return;
    }
    let style = ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} files, {msg}");
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    while is_working_after(REDRAW) {
        bar.update(|state| {
            state.set_len(progress.files_total.load(Relaxed));
            state.set_pos(progress.files_done.load(Relaxed));
        });
        bar.set_message(DecimalBytes(progress.bytes_done.load(Relaxed)).to_string());
    }
    bar.finish_and_clear();
}
