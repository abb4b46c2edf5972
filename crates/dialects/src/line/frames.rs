//! Single lines of backtraces and stack dumps. Most lines given here are neither, and fail at a first test.

use rootrank_facts::ProcessState;

use crate::text;

const MAX_NAME: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub index: Option<u32>,
    /// Empty if unknown.
    pub function: String,
    /// The library, program or Python file. Empty if unknown.
    pub module: String,
    /// The source file and line, if they are given.
    pub place: Option<(String, u32)>,
}

/// A line that begins or ends a list of frames. All but `Crash` belong to a sample of a live process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    Process {
        pid: u32,
    },
    /// `pid` is the thread's id, given only if it may be the main thread, whose id is that of the process.
    /// eu-stack does not say which is the main one, nor py-spy if it finds no names: compare with the `Process` before it.
    Thread {
        main: bool,
        pid: Option<u32>,
    },
    /// `Process 47: ...` or a thread follows, if a stack could be taken.
    State {
        pid: u32,
        state: ProcessState,
    },
    Detached {
        pid: u32,
    },
    Crash,
}

/// Reads a line from which the launcher's prefixes have been removed.
pub fn parse(body: &str) -> Option<Frame> {
    let line = body.trim_ascii();
    match line.as_bytes() {
        [b'#', ..] => debugger(&line[1..]),
        [b'@', b' ', ..] => julia(&line[2..]),
        [b'[', .., b']'] => {
            let (index, rest) = leading_number(line[1..].trim_ascii_start())?;
            glibc(Some(index), rest.strip_prefix("] ")?)
        }
        [b'F', b'i', b'l', b'e', b' ', b'"', ..] => faulthandler(&line[6..]),
        [.., b']'] => match leading_number(line) {
            Some((index, rest)) if rest.starts_with(' ') => glibc(Some(index), rest.trim_ascii_start()),
            _ => glibc(None, line),
        },
        [.., b')'] => py_spy(line, body.starts_with([' ', '\t'])),
        _ => ucx(line).or_else(|| ifort(line)),
    }
}

pub fn header(body: &str) -> Option<Header> {
    let line = body.trim_ascii();
    let begins = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    let number_after = |start: &str| leading_number(line.strip_prefix(start)?);
    let crash = match line.as_bytes().first()? {
        b'T' if line.starts_with("Thread ") => return thread(&line[7..]),
        b'T' => {
            let (id, _) = number_after("TID ").filter(|(_, rest)| *rest == ":")?;
            return Some(Header::Thread { main: false, pid: Some(id) });
        }
        b'P' => match number_after("Process ").or_else(|| number_after("PID ")) {
            Some((pid, rest)) if rest.starts_with(": ") || rest == " - process" => {
                return Some(Header::Process { pid });
            }
            Some((pid, rest)) if rest.starts_with(" state: ") => {
                let name = rest[8..].split(", in ").next()?;
                return Some(Header::State {
                    pid,
                    state: *ProcessState::ALL.iter().find(|it| it.name() == name)?,
                });
            }
            Some((_, rest)) => rest == " - core",
            None => begins(&["Program received signal ", "Program terminated with signal "]),
        },
        b'A' => return number_after("Attaching to process ").map(|(pid, _)| Header::Process { pid }),
        b'[' => {
            let (pid, rest) = leading_number(number_after("[Inferior ")?.1.strip_prefix(" (process ")?)?;
            return (rest == ") detached]").then_some(Header::Detached { pid });
        }
        b'=' => begins(&["==== backtrace", "======= Backtrace:"]),
        b'*' => begins(&["*** Process received signal ***"]),
        b'B' | b'E' => begins(&["Backtrace for this error:", "Error termination. Backtrace:"]),
        b'C' | b'S' => begins(&["Current thread 0x", "Stack (most recent call first)"]),
        b'F' => begins(&["Fatal Python error: "]),
        b'I' => begins(&["Image  "]) && line.split_ascii_whitespace().take(3).eq(["Image", "PC", "Routine"]),
        _ => false,
    };
    crash.then_some(Header::Crash)
}

fn thread(line: &str) -> Option<Header> {
    let (id, rest) = line.split_once(' ')?;
    let number = id.parse().ok();
    if number.is_none() && !id.starts_with("0x") {
        return None;
    }
    if rest.starts_with('"') && rest.contains("\" received signal ") {
        return Some(Header::Crash);
    }
    if rest.starts_with("(idle") || rest.starts_with("(active") {
        return Some(Header::Thread { main: rest.ends_with("\"MainThread\""), pid: number });
    }
    let (main, pid) = if rest.ends_with("(most recent call first):") {
        (false, None)
    } else if rest.starts_with('(') && rest.ends_with("):") {
        let (_, system_id) = rest.split_once("LWP ").or_else(|| rest.split_once("(process "))?;
        (number == Some(1), leading_number(system_id).map(|(pid, _)| pid))
    } else {
        return None;
    };
    Some(Header::Thread { main, pid: pid.filter(|_| main) })
}

/// gdb, eu-stack and gfortran, after the `#`.
fn debugger(line: &str) -> Option<Frame> {
    let (index, rest) = leading_number(line)?;
    let rest = rest.strip_prefix(' ')?.trim_ascii_start();
    if rest == "<signal handler called>" {
        return Some(Frame { index: Some(index), function: rest.into(), module: String::new(), place: None });
    }
    let call = match after_address(rest) {
        Some(call) => call.strip_prefix("in ").unwrap_or(call),
        None => Some(rest).filter(|call| has_arguments(call))?,
    };
    let library = call.rsplit_once(") from ").or_else(|| call.rsplit_once(" - "));
    let library = library.map(|(_, path)| path).filter(|path| !path.contains([' ', ')']));
    let name = [" - ", " /", " at "].iter().fold(call, |name, end| text::before(name, end));
    let place = call.rsplit_once(" at ").and_then(|(_, place)| source_place(place));
    Some(Frame { place, ..native(Some(index), name, library.unwrap_or_default()) })
}

/// The second line of a frame: `Main /job/a.jl:47`. Its module stands for the function.
fn julia(line: &str) -> Option<Frame> {
    let line = line.trim_end_matches(" [inlined]");
    let (module, place) = line.split_once(' ').unwrap_or(("Main", line));
    let (file, number) = source_place(place).filter(|(file, _)| file.ends_with(".jl"))?;
    // Julia's own files have no folder.
    let place = (!file.starts_with("./")).then(|| (file.clone(), number));
    Some(Frame { place, ..python(module, &file) })
}

/// `file:line`.
pub fn source_place(text: &str) -> Option<(String, u32)> {
    let (file, line) = text.trim_ascii().rsplit_once(':')?;
    let is_file = file.contains('.') && !file.contains(' ') && file.len() <= MAX_NAME;
    Some((file.into(), line.parse().ok().filter(|_| is_file)?))
}

/// An indented `at file:line`.
pub fn continued_place(body: &str) -> Option<(String, u32)> {
    source_place(body.strip_prefix(['\t', ' '])?.trim_ascii_start().strip_prefix("at ")?)
}

/// gdb sets its argument list off with a space, unlike PyTorch's `#0 name(types) from file:line`.
fn has_arguments(call: &str) -> bool {
    call.match_indices(" (").take(16).any(|(at, _)| {
        let list = &call[at + 2..];
        let after_name = list.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        after_name.starts_with('=')
            || list == ")"
            || list.starts_with(") at ")
            || list.starts_with(") from /")
    })
}

/// `library(symbol+0x10) [0x7f00]`, where the symbol or all the brackets may be missing.
fn glibc(index: Option<u32>, line: &str) -> Option<Frame> {
    let rest = line.strip_suffix(']')?.trim_end_matches(|c: char| c.is_ascii_hexdigit());
    let place = rest.strip_suffix("[0x")?.trim_ascii_end();
    let (module, symbol) = match place.strip_suffix(')') {
        Some(place) => place.split_once('(')?,
        None => (place, ""),
    };
    let symbol = symbol.rsplit_once('+').map_or(symbol, |(name, _)| name);
    (!module.contains(' ') && (index.is_some() || !module.is_empty())).then(|| native(index, symbol, module))
}

/// `1 0x00006c247 name()  file:line`
fn ucx(line: &str) -> Option<Frame> {
    let (index, rest) = leading_number(line)?;
    let (name, place) = after_address(rest.strip_prefix(' ')?.trim_ascii_start())?.rsplit_once("()  ")?;
    Some(Frame { place: source_place(place), ..native(Some(index), name, "") })
}

/// An ordinary traceback has a comma before `in`, and lists its frames the other way round.
fn faulthandler(line: &str) -> Option<Frame> {
    let (file, rest) = text::split_once(line, "\", line ")?;
    let (number, rest) = leading_number(rest)?;
    let frame = python(rest.strip_prefix(" in ")?, file);
    Some(Frame { place: Some((frame.module.clone(), number)), ..frame })
}

/// `name (file.py:12)`; with `--native` also `name (libc.so.6)` and `name (file.cpp:12)`.
fn py_spy(line: &str, indented: bool) -> Option<Frame> {
    let line = line.strip_suffix(')')?;
    let open = memchr::memrchr(b'(', line.as_bytes())?;
    let (name, place) = (line[..open].strip_suffix(' ')?, &line[open + 1..]);
    let file =
        place.rsplit_once(':').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(file, _)| file);
    let frame = match file {
        Some(file) if file.ends_with(".py") || file.starts_with('<') => {
            // Newer versions write `Class.method`, and the nodes of one job may have either.
            (!name.contains(' ')).then(|| python(name.rsplit('.').next().unwrap_or(name), file))
        }
        _ if !indented || place.contains(' ') || name.contains(' ') && !name.contains("::") => None,
        Some(file) if file.ends_with(".pyx") => Some(native(None, name, file)),
        Some(file) => {
            [".c", ".cc", ".cpp", ".h"].iter().any(|end| file.ends_with(end)).then(|| native(None, name, ""))
        }
        None => (place.ends_with(".so") || place.contains(".so.")).then(|| native(None, name, place)),
    };
    Some(Frame { place: source_place(place), ..frame? })
}

/// The columns `Image`, `PC`, `Routine`, `Line` and `Source`.
fn ifort(line: &str) -> Option<Frame> {
    // The image's name is cut to fit, so the address always covers this column.
    line.as_bytes().get(19..35).filter(|address| address.iter().all(u8::is_ascii_hexdigit))?;
    let mut rest = line;
    let columns = [(); 6].map(|()| {
        let column;
        (column, rest) =
            rest.split_at(rest.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(rest.len()));
        rest = rest.trim_ascii_start();
        Some(column).filter(|column| !column.is_empty())
    });
    let [Some(image), _, Some(routine), Some(number), Some(file), None] = columns else { return None };
    let place = number.parse().ok().map(|number| (file.into(), number));
    (number == "Unknown" || place.is_some()).then(|| Frame { place, ..native(None, routine, image) })
}

fn python(function: &str, file: &str) -> Frame {
    let file = &file[file.ceil_char_boundary(file.len().saturating_sub(MAX_NAME))..];
    Frame {
        index: None,
        function: function[..function.floor_char_boundary(MAX_NAME)].into(),
        module: file.into(),
        place: None,
    }
}

fn native(index: Option<u32>, symbol: &str, module: &str) -> Frame {
    let unknown = symbol.starts_with(['?', '-']) || symbol.starts_with("0x") || symbol == "Unknown";
    let mut function =
        if unknown { String::new() } else { demangled(symbol).unwrap_or_else(|| bare_name(symbol)) };
    function.truncate(function.floor_char_boundary(MAX_NAME));
    Frame { index, function, ..python("", module) }
}

/// Without return type, template and call arguments, symbol version, or a compiler's `.cold` and `.isra.0`.
fn bare_name(symbol: &str) -> String {
    if symbol.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return symbol.into();
    }
    let symbol = symbol[..symbol.floor_char_boundary(4096)].replace("(anonymous namespace)::", "");
    let mut name = String::new();
    let mut depth = 0u32;
    for c in symbol.chars() {
        match c {
            _ if name.ends_with("::operator") && !c.is_alphanumeric() => break,
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' | '@' | '.' | '[' => break,
            _ => name.push(c),
        }
    }
    name.split_whitespace().next_back().unwrap_or_default().into()
}

/// The leading names of a mangled C++ symbol, which is all that a reader needs of it.
fn demangled(symbol: &str) -> Option<String> {
    let mut rest = symbol.strip_prefix("_Z")?;
    let most = if rest.starts_with('N') { 8 } else { 1 };
    rest = rest.trim_start_matches(['N', 'K', 'L']);
    let mut names = Vec::new();
    if let Some(after) = rest.strip_prefix("St") {
        names.push("std");
        rest = after;
    }
    for _ in 0..most {
        let Some((length, after)) = leading_number(rest) else { break };
        let (name, after) = after.split_at_checked(length as usize)?;
        names.push(name);
        rest = after;
    }
    (!names.is_empty()).then(|| names.join("::"))
}

fn leading_number(text: &str) -> Option<(u32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Some((digits.parse().ok()?, rest))
}

fn after_address(text: &str) -> Option<&str> {
    let rest = text.strip_prefix("0x")?.trim_start_matches(|c: char| c.is_ascii_hexdigit());
    (rest.is_empty() || rest.starts_with(' ')).then(|| rest.trim_ascii_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FRAMES: &[(&str, &str, &str)] = &[
        ("#3  0x00007f87 in MPIC_Recv () from /lib/libmpi.so.12", "MPIC_Recv", "/lib/libmpi.so.12"),
        ("#8 0x1555 in step (k=<error reading variable: (x) from y>) at step.F90:336", "step", ""),
        ("#0  fi_recv (context=0x1) at fi_endpoint.h:269", "fi_recv", ""),
        (
            "#2 0x15 in void Plan<a<b> >::run(std::vector<char> const&) () from /l/f.so",
            "Plan::run",
            "/l/f.so",
        ),
        ("#1  0x7f in ?? () from /lib/libx.so", "", "/lib/libx.so"),
        ("#2  0x7f in MPIR_Wait_impl.isra.0 ()", "MPIR_Wait_impl", ""),
        ("#4  <signal handler called>", "<signal handler called>", ""),
        ("#0  0x00007f2a1c0e4cd7 __poll - /lib/libc.so.6", "__poll", "/lib/libc.so.6"),
        ("#3  0x4429e55 in __grid_MOD_swap", "__grid_MOD_swap", ""),
        ("#1  0x4429e55 in ???", "", ""),
        ("/lib64/libc.so.6(abort+0x110) [0x2b5dcbeafd10]", "abort", "/lib64/libc.so.6"),
        ("./a.out(_ZN4Grid6updateER3Box+0x3b1) [0x4011]", "Grid::update", "./a.out"),
        ("[ 1] /lib/libcuda.so.1(+0x1018df)[0x2acd9da198df]", "", "/lib/libcuda.so.1"),
        ("[11] orted [0x401ad6]", "", "orted"),
        (" 1 0x000000000006c247 MPI_Comm_rank()  ???:0", "MPI_Comm_rank", ""),
        (" 1  /lib64/libucs.so.0(+0x2a4cd) [0x7f]", "", "/lib64/libucs.so.0"),
        (
            "model.exe          0000000001916FA0  advect_                   230  advect.f90",
            "advect_",
            "model.exe",
        ),
        ("libc.so.6          0000000001916FA0  Unknown               Unknown  Unknown", "", "libc.so.6"),
        ("  File \"/job/a.py\", line 28 in <module>", "<module>", "/job/a.py"),
        ("    step (train.py:88)", "step", "train.py"),
        ("    Tensor.backward (torch/_tensor.py:648)", "backward", "torch/_tensor.py"),
        ("    logged.<locals>.wrapper (a.py:83)", "wrapper", "a.py"),
        ("    bcast (mpi4py/MPI/Comm.pyx:1569)", "bcast", "mpi4py/MPI/Comm.pyx"),
        (
            "   @ JLD2 ~/.julia/packages/JLD2/src/groups.jl:100",
            "JLD2",
            "~/.julia/packages/JLD2/src/groups.jl",
        ),
        ("    0x7f12 (libc.so.6)", "", "libc.so.6"),
    ];

    #[test]
    fn frames_of_every_tool_are_read() {
        for &(line, function, module) in FRAMES {
            let frame = parse(line).expect(line);
            assert_eq!((frame.function.as_str(), frame.module.as_str()), (function, module), "{line}");
            // A torn line may give anything but a panic.
            (0..line.len()).for_each(|at| _ = (parse(&line[..at]), parse(&line[at..])));
        }
        assert_eq!(parse("[11] orted [0x401ad6]").unwrap().index, Some(11));
    }

    #[test]
    fn other_lines_are_not_frames() {
        for line in [
            "frame #1: c10::Error::Error() + 0x57 (0x7f1 in /lib/libc10.so)",
            "#0 all_reduce from /torch/distributed/distributed_c10d.py:2935",
            "#4 std::function<void ()>::run(void (*)(int)) from ??:0",
            "  File \"/job/a.py\", line 28, in step",
            "#1 best loss (so far)",
            "loaded the model (train.py:88)",
            "mapped at [0x7f00]",
            "12 steps done",
        ] {
            assert_eq!(parse(line), None, "{line}");
        }
    }

    #[test]
    fn headers_tell_samples_from_crashes() {
        let thread = |main, pid| Some(Header::Thread { main, pid });
        for (line, expected) in [
            ("Process 47: python train.py", Some(Header::Process { pid: 47 })),
            ("PID 47 - process", Some(Header::Process { pid: 47 })),
            ("Process 47 state: stopped", Some(Header::State { pid: 47, state: ProcessState::Stopped })),
            ("Process 47 state: stopped by the user", None),
            ("TID 48:", thread(false, Some(48))),
            ("Thread 47 (idle): \"MainThread\"", thread(true, Some(47))),
            ("Thread 47 (active+gil)", thread(false, Some(47))),
            ("Thread 1 (process 47 \"heat\"):", thread(true, Some(47))),
            ("Thread 1 (Thread 0x7f8b (LWP 47) \"heat\"):", thread(true, Some(47))),
            ("Thread 2 (Thread 0x7f8b (LWP 48)):", thread(false, None)),
            ("[Inferior 1 (process 47) detached]", Some(Header::Detached { pid: 47 })),
            ("Thread 1 \"a.out\" received signal SIGABRT, Aborted.", Some(Header::Crash)),
            ("==== backtrace (tid:  11681) ====", Some(Header::Crash)),
            ("Thread 3 finished its work", None),
            ("Process 47 exited", None),
        ] {
            assert_eq!(header(line), expected, "{line}");
        }
    }
}
