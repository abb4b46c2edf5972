//! What a thread has worked out for earlier lines, by a hash of what it depends on.

const FIRST_SLOTS: usize = 1 << 9;
const MOST_SLOTS: usize = 1 << 14;

/// A later entry pushes out an earlier one of the same slot. It grows with use, as a machine may have a hundred threads.
pub struct Memo<T> {
    slots: Vec<(u64, T)>,
    added: usize,
}

impl<T: Copy + Default> Default for Memo<T> {
    fn default() -> Self {
        Self { slots: vec![(0, T::default()); FIRST_SLOTS], added: 0 }
    }
}

impl<T: Copy> Memo<T> {
    #[inline(always)]
    pub fn get(&self, key: u64) -> Option<&T> {
        let (known, value) = self.slots.get(key as usize & (self.slots.len() - 1))?;
        (*known == key).then_some(value)
    }

    pub fn set(&mut self, key: u64, value: T) {
        let count = self.slots.len();
        self.added += 1;
        if 4 * self.added > count && count < MOST_SLOTS {
            // Each entry stays right in one of its two places, and is never asked for in the other.
            self.slots.extend_from_within(..);
        }
        let slot = key as usize & (self.slots.len() - 1);
        self.slots[slot] = (key, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_but_never_errs_as_it_grows() {
        let key = |number: u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32);
        let mut memo = Memo::default();
        (1..=4000).for_each(|number| memo.set(key(number), number));
        let known: Vec<_> = (1..=8000).filter_map(|number| Some((number, *memo.get(key(number))?))).collect();
        assert!(known.len() > 3000 && known.iter().all(|(number, value)| number == value));
    }
}
