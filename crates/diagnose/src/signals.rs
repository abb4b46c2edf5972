//! Signals by their numbers on Linux.

pub const ILLEGAL: i32 = 4;
pub const ABORT: i32 = 6;
pub const BUS: i32 = 7;
pub const ARITHMETIC: i32 = 8;
pub const KILL: i32 = 9;
pub const SEGMENTATION: i32 = 11;
