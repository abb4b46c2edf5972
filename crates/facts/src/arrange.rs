//! Stable sorting that is compiled once. Each call of the standard library's sorts compiles to about 8 KB, and the
//! program has over a hundred; only those that run for each line or rank are worth that.

use std::cmp::Ordering;

pub trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl FnMut(&T, &T) -> Ordering);

    /// Each key is computed once.
    fn arrange_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);

    fn arrange_by_key<K: Ord>(&mut self, mut key: impl FnMut(&T) -> K) {
        self.arrange_by(|a, b| key(a).cmp(&key(b)));
    }

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, mut compare: impl FnMut(&T, &T) -> Ordering) {
        if let Some(order) = order(self.len(), &mut |a, b| compare(&self[a], &self[b])) {
            permute(order, &mut |a, b| self.swap(a, b));
        }
    }

    fn arrange_by_cached_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        if self.len() > 1 {
            let keys: Vec<_> = self.iter().map(key).collect();
            if let Some(order) = order(keys.len(), &mut |a, b| keys[a].cmp(&keys[b])) {
                permute(order, &mut |a, b| self.swap(a, b));
            }
        }
    }
}

/// For each place, the item that belongs there; `None` if all are in theirs.
#[inline(never)]
fn order(count: usize, compare: &mut dyn FnMut(usize, usize) -> Ordering) -> Option<Vec<usize>> {
    (1..count).find(|&at| compare(at - 1, at).is_gt())?;
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by(|&a, &b| compare(a, b));
    Some(order)
}

#[inline(never)]
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut at = start;
        while order[at] != start {
            let from = std::mem::replace(&mut order[at], at);
            swap(at, from);
            at = from;
        }
        order[at] = at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_a_stable_sort_gives() {
        for count in 0..200_u32 {
            let items: Vec<_> =
                (0..count).map(|at| ((at + count).wrapping_mul(0x9e37_79b1) >> 28, at)).collect();
            let [mut sorted, mut by_key, mut by_cached_key] = [(); 3].map(|()| items.clone());
            sorted.sort_by_key(|item| item.0);
            by_key.arrange_by_key(|item| item.0);
            by_cached_key.arrange_by_cached_key(|item| item.0);
            assert_eq!((&by_key, &by_cached_key), (&sorted, &sorted));
        }
    }
}
