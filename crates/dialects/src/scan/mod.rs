//! A text log takes two steps. [`Scanner::select`] finds the lines worth a look, on any thread; a [`Reader`] takes them
//! in order and runs the parsers that keep state.

mod reader;
mod recall;
mod select;

pub use reader::Reader;
pub use select::{Scanner, Selection};
