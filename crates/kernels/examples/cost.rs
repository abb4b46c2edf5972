//! Runs one kernel over the lines of a file, for `.ci/full.d/arm` to count its instructions: `cost KERNEL TIMES FILE`.

use std::{env, fs, hint::black_box};

use rootrank_kernels::{breaks, shape, template};

fn main() {
    let [_, kernel, times, file] = &Vec::from_iter(env::args())[..] else { panic!("cost KERNEL TIMES FILE") };
    let text = fs::read(file).expect("the file can be read");
    let lines: Vec<_> = text.split(|&byte| byte == b'\n').collect();
    for _ in 0..times.parse().expect("a number") {
        match &kernel[..] {
            "breaks" => drop(black_box(breaks::find(&text))),
            "breaks-portable" => drop(black_box(breaks::portable(&text))),
            "shape" => lines.iter().for_each(|line| _ = black_box(shape::of(line))),
            "shape-portable" => lines.iter().for_each(|line| _ = black_box(shape::portable(line))),
            "template" => lines.iter().for_each(|line| _ = black_box(template::of(line, 1))),
            "template-portable" => lines.iter().for_each(|line| _ = black_box(template::portable(line, 1))),
            _ => panic!("no such kernel"),
        }
    }
}
