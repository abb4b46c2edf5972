use std::io::{Seek, SeekFrom, Write};

use rayon::prelude::*;
use rootrank_ingest::{Options, Scanned, SkipReason};

use crate::support::*;

const MIB: usize = 1 << 20;

/// The plain statement of what a scan hands out.
fn shortened(text: &[u8]) -> Vec<u8> {
    let shorten = |line: &[u8]| match line.len() {
        length if length > MIB => [&line[..MIB / 2 - 7], b" [...] ", &line[length - MIB / 2..]].concat(),
        _ => line.to_vec(),
    };
    text.split(|&byte| byte == b'\n').map(shorten).collect::<Vec<_>>().join(&b'\n')
}

fn check(text: &[u8], packed: &[u8], chunk_sizes: &[usize], thread_counts: &[usize]) {
    let expected = shortened(text);
    let scanned = Scanned { bytes: text.len() as u64, cut: text.last().is_some_and(|&last| last != b'\n') };
    let long_lines = text.split(|&byte| byte == b'\n').filter(|line| line.len() > MIB).count();
    with_file(packed, |path| {
        for &chunk_size in chunk_sizes {
            for &threads in thread_counts {
                let outcome = on_threads(threads, || read_path(path, &chunked(chunk_size)));
                let case = format!("{} bytes, chunks of {chunk_size}, {threads} threads", text.len());
                assert_eq!(outcome.leaves.len(), 1, "{case}");
                assert!(outcome.leaves[0].text == expected, "{case}");
                assert_eq!(outcome.leaves[0].scanned, scanned, "{case}");
                if long_lines == 0 {
                    assert_eq!(outcome.skipped, [], "{case}");
                } else {
                    assert_eq!(outcome.skips(), [("f", SkipReason::LongLine)], "{case}");
                    assert!(outcome.skipped[0].detail.contains(&format!("of {long_lines} line")), "{case}");
                }
            }
        }
    });
}

#[test]
fn lines_are_the_same_for_any_chunk_size_and_thread_count() {
    let text = log(1, 520_000);
    check(&text, &text, &[100, 1023, 1024, 2000, 65_536, usize::MAX], &[1, 2, 16]);
    check(&text[..140_000], &text[..140_000], &[0, 2, 7], &[1, 2, 16]);
}

#[test]
fn a_file_may_end_anywhere_near_a_boundary() {
    let text = log(2, 140_000);
    for size in [0, 1, 8192, 65_535, 65_536, 65_537, 131_071, 131_072, 131_073] {
        for last in [b'\n', b'x'] {
            let mut text = text[..size].to_vec();
            if let Some(byte) = text.last_mut() {
                *byte = last;
            }
            check(&text, &text, &[256, 65_536], &[1, 4]);
        }
    }
}

#[test]
fn lines_are_the_same_under_any_packing() {
    let text = log(3, 150_000);
    let archives: [Pack; 2] = [|text| tar(&[("a", text)]), |text| zip(&[("a", text)])];
    for pack in CODECS.into_iter().chain(archives) {
        check(&text, &pack(&text), &[5, 1000, 256 << 10], &[2]);
    }
}

#[test]
fn long_lines_keep_both_ends_and_the_numbering() {
    let filler: Vec<u8> = log(4, 3 * MIB).iter().map(|&byte| byte.max(b'\r')).collect();
    let lengths = [MIB + 1, 10, MIB, 0, 3 * MIB - 5, 2 * MIB, 30, MIB + 77];
    let mut text = lengths.map(|length| &filler[..length]).join(&b'\n');
    check(&text, &text, &[1000, 32_768, MIB], &[1, 4]);
    text.extend(b"\r\nlast\n");
    check(&text, &text, &[4096], &[1, 4]);
    check(&text, &zstd(&text), &[3, 256 << 10], &[1]);
}

#[test]
fn a_huge_line_is_handed_out_small() {
    with_file(b"first\nprogress", |path| {
        let mut file = std::fs::File::options().write(true).open(path).unwrap();
        file.seek(SeekFrom::Start(64 << 20)).unwrap();
        file.write_all(b"RuntimeError\nlast\n").unwrap();
        for threads in [1, 2] {
            let text = on_threads(threads, || read_path(path, &Options::default())).leaves.remove(0).text;
            assert_eq!(text.len(), MIB + "first\n\nlast\n".len());
            assert!(text.starts_with(b"first\nprogress\0") && text.ends_with(b"\0RuntimeError\nlast\n"));
        }
    });
}

#[test]
fn many_large_files_at_once_inside_rayon() {
    let text = log(5, 300_000);
    with_file(&text, |path| {
        let is_same = |_| read_path(path, &chunked(999)).leaves[0].text == text;
        assert!(on_threads(4, || (0..32).into_par_iter().all(is_same)));
    });
}
