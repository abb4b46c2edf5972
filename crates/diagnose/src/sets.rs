//! Disjoint sets, without recursion.

use rootrank_facts::Arrange;

#[derive(Clone, Default)]
pub struct Sets(Vec<usize>);

impl Sets {
    pub fn new(count: usize) -> Self {
        Self((0..count).collect())
    }

    pub fn add(&mut self) -> usize {
        self.0.push(self.0.len());
        self.0.len() - 1
    }

    pub fn find(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    /// The smaller of the two leaders leads the union, and is returned.
    pub fn join(&mut self, a: usize, b: usize) -> usize {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
        a.min(b)
    }

    /// The values of each set, in the order of the sets' leaders. Each value comes with an item of its set.
    pub fn sort_out<T: Copy>(&mut self, mut values: Vec<(usize, T)>) -> Sorted<T> {
        let mut ends = vec![0; self.0.len()];
        for (item, _) in &mut values {
            *item = self.find(*item);
            ends[*item] += 1;
        }
        let mut total = 0;
        for count in &mut ends {
            total += std::mem::replace(count, total);
        }
        let mut sorted: Vec<_> = values.iter().map(|&(_, value)| value).collect();
        for (leader, value) in values {
            sorted[ends[leader]] = value;
            ends[leader] += 1;
        }
        ends.insert(0, 0);
        ends.dedup();
        Sorted { values: sorted, bounds: ends }
    }
}

/// Many short lists in one allocation.
pub struct Sorted<T> {
    values: Vec<T>,
    bounds: Vec<usize>,
}

impl<T> Sorted<T> {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.bounds.windows(2).map(|bounds| &self.values[bounds[0]..bounds[1]])
    }
}

/// Items by key, in the order in which the keys first appear.
pub fn grouped<K: std::hash::Hash + Eq + Clone, T>(
    pairs: impl IntoIterator<Item = (K, T)>,
) -> Vec<(K, Vec<T>)> {
    let mut positions = rustc_hash::FxHashMap::default();
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    let mut position = 0;
    for (key, item) in pairs {
        // Neighbours mostly have the same.
        if groups.get(position).is_none_or(|last| last.0 != key) {
            position = *positions.entry(key.clone()).or_insert(groups.len());
        }
        if position == groups.len() {
            // Most groups of a large job stay small.
            groups.push((key, Vec::with_capacity(1)));
        }
        groups[position].1.push(item);
    }
    groups
}

/// The same, with the largest group first.
pub fn by_size<K: std::hash::Hash + Eq + Clone, T>(
    pairs: impl IntoIterator<Item = (K, T)>,
) -> Vec<(K, Vec<T>)> {
    let mut groups = grouped(pairs);
    groups.arrange_by_key(|(_, items)| std::cmp::Reverse(items.len()));
    groups
}

/// The value that all items have, if there are any and they agree.
pub fn sole<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next()?;
    items.all(|item| item == first).then_some(first)
}

/// Whether any two items differ.
pub fn has_several<T: PartialEq>(items: impl IntoIterator<Item = T>) -> bool {
    let mut items = items.into_iter();
    items.next().is_some_and(|first| items.any(|item| item != first))
}
