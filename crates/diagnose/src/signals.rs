//! Signals by their numbers on Linux.

pub const ILLEGAL: i32 = 4;
pub const ABORT: i32 = 6;
pub const BUS: i32 = 7;
pub const ARITHMETIC: i32 = 8;
pub const KILL: i32 = 9;
pub const SEGMENTATION: i32 = 11;

/// The signal for which a shell gives this exit status.
pub fn of_status(code: i32) -> Option<i32> {
    (129..160).contains(&code).then(|| code - 128)
}
