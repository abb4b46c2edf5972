//! The loops of the scan that use vector instructions. Each has a path for x86-64, one for NEON, and a portable one
//! that gives the same result.

pub mod breaks;
#[cfg(target_arch = "aarch64")]
mod neon;
pub mod search;
pub mod shape;
pub mod template;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use neon as vector;
#[cfg(target_arch = "x86_64")]
use x86 as vector;
