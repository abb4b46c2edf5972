//! The verdict does not depend on how the logs are stored or read, and lost logs never make it confidently wrong.

use std::{fs, io::Write, path::PathBuf};

use rootrank_pipeline::{Options, analyze, digest, write_digest};

use crate::jobs::{Ascend, Logs, OPTIONS, certain_ranks, gist, nccl_hang};

/// Each with the rank that is to blame.
fn jobs() -> [(Logs, u32); 4] {
    [
        (Ascend::new(10).hang(22).logs, 22),
        (Ascend::new(10).all_wait(13, "AllGather", 0.0).logs, 13),
        (Ascend::new(10).all_wait(30, "AllReduce", 400.0).logs, 30),
        (nccl_hang(10, 17), 17),
    ]
}

fn on_disk(logs: &Logs) -> (tempfile::TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    logs.write(folder.path());
    let files = logs.0.keys().map(|path| folder.path().join(path)).collect();
    (folder, files)
}

#[test]
fn file_order_threads_and_chunk_size_change_nothing() {
    let mut random = fastrand::Rng::with_seed(1);
    for (logs, culprit) in jobs() {
        let (_folder, mut files) = on_disk(&logs);
        let expected = analyze(&files, &OPTIONS).unwrap();
        assert_eq!(certain_ranks(&expected), [Some(culprit)]);
        for (threads, chunk_size) in [(1, 1), (3, 100), (2, 4096)] {
            random.shuffle(&mut files);
            let options = Options { threads: Some(threads), chunk_size: Some(chunk_size), ..OPTIONS.clone() };
            assert_eq!(analyze(&files, &options).unwrap(), expected);
        }
    }
}

#[test]
fn digests_of_each_node_give_the_whole_verdict() {
    for (logs, _) in jobs() {
        let ((folder, files), stored) = (on_disk(&logs), tempfile::tempdir().unwrap());
        for node in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            let out = fs::File::create(stored.path().join(node.file_name())).unwrap();
            write_digest(&digest(&[node.path()], &OPTIONS).unwrap(), out).unwrap();
        }
        assert_eq!(analyze(&[stored.path().into()], &OPTIONS).unwrap(), analyze(&files, &OPTIONS).unwrap());
    }
}

fn tar(logs: &Logs) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in &logs.0 {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        archive.append_data(&mut header, path, &bytes[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn compression_changes_nothing() {
    type Packer = fn(&[u8]) -> Vec<u8>;
    let packers: [Packer; 5] = [
        |bytes| zstd::encode_all(bytes, 1).unwrap(),
        |bytes| liblzma::encode_all(bytes, 0).unwrap(),
        |bytes| {
            let mut out = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            out.write_all(bytes).unwrap();
            out.finish().unwrap()
        },
        |bytes| {
            let mut out = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            out.write_all(bytes).unwrap();
            out.finish().unwrap()
        },
        |bytes| {
            let mut out = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
            out.start_file("inner.tar", zip::write::SimpleFileOptions::default()).unwrap();
            out.write_all(bytes).unwrap();
            out.finish().unwrap().into_inner()
        },
    ];
    for logs in [Ascend::new(3).hang(6).logs, nccl_hang(3, 6)] {
        let expected = gist(&logs.verdict());
        for pack in packers {
            assert_eq!(gist(&Logs([("bundle".into(), pack(&tar(&logs)))].into()).verdict()), expected);
        }
    }
}

#[test]
fn line_endings_and_colour_codes_change_nothing() {
    for (logs, _) in jobs() {
        let mut saved = logs.clone();
        for bytes in saved.0.values_mut() {
            let text = String::from_utf8_lossy(bytes)
                .replace('\n', "\x1b[0m\r\n")
                .replace("[ERROR]", "\x1b[31m[ERROR]\x1b[0m");
            *bytes = text.replace("timeout", "\x1b[1mtime\x1b[0mout").into();
        }
        assert_eq!(gist(&saved.verdict()), gist(&logs.verdict()));
    }
}

#[test]
fn no_break_spaces_from_a_web_page_change_nothing() {
    for (logs, _) in jobs() {
        let mut pasted = logs.clone();
        for bytes in pasted.0.values_mut() {
            *bytes = String::from_utf8_lossy(bytes).replace(' ', "\u{a0}").into();
        }
        assert_eq!(gist(&pasted.verdict()), gist(&logs.verdict()));
    }
}

#[test]
fn clocks_that_are_minutes_apart_change_nothing() {
    let mut random = fastrand::Rng::with_seed(2);
    let faults: [fn(Ascend) -> Ascend; 3] = [
        |job| job.hang(6),
        |job| job.all_wait(6, "AllGather", 0.0),
        |job| job.all_wait(6, "AllReduce", 400.0),
    ];
    for fault in faults {
        let skew = (0..4).map(|_| random.i32(-600..600).into()).collect();
        assert_eq!(
            gist(&fault(Ascend::at(0.0, skew, 1)).logs.verdict()),
            gist(&fault(Ascend::new(4)).logs.verdict())
        );
    }
}

#[test]
fn missing_cut_and_foreign_logs_never_convict_the_innocent() {
    let mut random = fastrand::Rng::with_seed(3);
    for (logs, culprit) in jobs() {
        for node in 0..10 {
            let mut fewer = logs.clone();
            fewer.0.retain(|path, _| !path.split('/').next().unwrap().ends_with(&node.to_string()));
            let mut cut = logs.clone();
            for bytes in cut.0.values_mut() {
                if random.u8(..5) == 0 {
                    bytes.truncate(random.usize(..bytes.len()));
                }
            }
            let mut mixed = logs.clone();
            mixed.0.extend(Ascend::at(f64::from(node) * 200.0, vec![0.0; 2], 2).hang(1).logs.0);
            for (name, changed) in [("fewer", fewer), ("cut", cut), ("mixed", mixed)] {
                let verdict = changed.verdict();
                assert!(
                    certain_ranks(&verdict).iter().all(|&rank| rank == Some(culprit)),
                    "{name} {node}: {}",
                    gist(&verdict)
                );
            }
        }
    }
}

#[test]
fn the_last_lines_of_a_writer_keep_their_order_across_carriage_returns() {
    for earlier in 0..3 {
        let text = format!("{}reading\rmeshing\rsolving\n", "starting\n".repeat(earlier));
        let (_folder, files) = on_disk(&Logs::of(&[("job.out", &text)]));
        let digest = digest(&files, &OPTIONS).unwrap();
        let tail: Vec<_> = digest.logs[0].streams[0].tail.iter().map(|line| &line.text).collect();
        assert_eq!(tail, ["reading", "meshing", "solving"]);
    }
}
