//! The operations that a process issued on one group, in about five bytes each.

use serde::{Deserialize, Serialize};

use crate::{Group, fact::record, is_default};

record! {
    /// What many operations share. `text` is the part of their lines that shows it.
    OperationKind {
        name: String,
        data_type: String,
        stream: u32,
        /// Members may rightly give different counts.
        uneven: bool,
        /// A send or receive, which the other members do not issue.
        pairwise: bool,
        text: String,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operation {
    /// An index into [`OperationLog::kinds`].
    pub kind: usize,
    pub count: u64,
    pub line: u64,
}

record! {
    OperationLog {
        group: Group,
        kinds: Vec<OperationKind>,
        /// For each operation three numbers in base 32: kind, count, and lines since the one before.
        packed: String,
        last_line: u64,
    }
}

/// The last digit of a number is taken from `#` to `B`, the others from `]` to `|`: none needs escaping in JSON.
const LAST: u8 = b'#';
const MORE: u8 = b']';

impl OperationLog {
    #[inline]
    pub fn push(&mut self, operation: Operation) {
        for mut number in [operation.kind as u64, operation.count, operation.line - self.last_line] {
            while number >= 32 {
                self.packed.push(char::from(MORE + (number % 32) as u8));
                number /= 32;
            }
            self.packed.push(char::from(LAST + (number % 32) as u8));
        }
        self.last_line = operation.line;
    }

    /// Stops at the first damaged entry.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Operation> + '_ {
        let mut digits = self.packed.bytes();
        let mut number = move || {
            let mut value = 0_u64;
            for shift in (0..64).step_by(5) {
                let digit = digits.next()?;
                if digit < MORE {
                    return Some(value | u64::from(digit.wrapping_sub(LAST) % 32) << shift);
                }
                value |= u64::from((digit - MORE) % 32) << shift;
            }
            None
        };
        let mut line = 0_u64;
        std::iter::from_fn(move || {
            let (kind, count) = (number()? as usize, number()?);
            line = line.checked_add(number()?)?;
            (kind < self.kinds.len()).then_some(Operation { kind, count, line })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_come_back_as_pushed() {
        let mut log = OperationLog { kinds: vec![OperationKind::default(); 40], ..OperationLog::default() };
        let pushed = [(0, 0, 1), (39, u64::MAX, 2), (31, 32, 5_000_000_000)];
        let pushed = pushed.map(|(kind, count, line)| Operation { kind, count, line });
        pushed.iter().for_each(|&operation| log.push(operation));
        assert_eq!(log.iter().collect::<Vec<_>>(), pushed);
    }
}
