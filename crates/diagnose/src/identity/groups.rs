//! The groups of a job, and which one each wait was in.

use std::cell::OnceCell;

use rootrank_facts::{Arrange, Group, Join, Says, Stage, Time, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

use super::process::Process;
use crate::{
    logs::{Kinds, Seen},
    sets::{Sets, grouped, sole},
};

/// Processes by their number in a group, in that order.
#[derive(Clone, Default)]
pub struct Members(Vec<(u32, u32)>);

impl Members {
    pub fn get(&self, member: u32) -> Option<usize> {
        // Most groups are complete, so that a number is its own position.
        let direct = self.0.get(member as usize).filter(|known| known.0 == member);
        let found =
            direct.or_else(|| Some(&self.0[self.0.binary_search_by_key(&member, |known| known.0).ok()?]));
        found.map(|known| known.1 as usize)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (u32, usize)> {
        self.0.iter().map(|&(member, process)| (member, process as usize))
    }

    pub fn processes(&self) -> impl Iterator<Item = usize> {
        self.iter().map(|(_, process)| process)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }
}

/// Of two processes with one number, the first counts.
impl FromIterator<(u32, usize)> for Members {
    fn from_iter<I: IntoIterator<Item = (u32, usize)>>(members: I) -> Self {
        let mut members: Vec<_> =
            members.into_iter().map(|(member, process)| (member, process as u32)).collect();
        members.sort_by_key(|known| known.0);
        members.dedup_by_key(|known| known.0);
        Self(members)
    }
}

#[derive(Default)]
pub struct GroupOf<'d> {
    pub title: &'d str,
    pub name: Option<&'d str>,
    pub id: Option<&'d str>,
    pub size: Option<u32>,
    /// Its members' numbers are their job-wide ranks.
    pub is_world: bool,

    pub members: Members,
    /// When its creation ended, for the members that say.
    pub completed: Vec<(usize, Time)>,
}

/// A wait, with its group where that could be told.
#[derive(Clone, Copy)]
pub struct Waiting<'d> {
    pub process: usize,
    pub seen: Seen<'d>,
    pub wait: &'d Wait,
    pub group: Option<usize>,
}

#[derive(Default)]
pub struct Groups<'d> {
    pub all: Vec<GroupOf<'d>>,
    pub world: usize,
    /// In the order of their processes.
    pub waits: Vec<Waiting<'d>>,
    /// For each process, and one past the last, where its waits begin.
    wait_starts: Vec<u32>,
    /// The waits of each group, one for each process: its oldest.
    pub waits_by_group: Vec<(usize, Vec<Waiting<'d>>)>,
    /// Only names that one group has. Most jobs never need it.
    by_name: OnceCell<FxHashMap<&'d str, Option<usize>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key<'d> {
    Id(&'d str),
    /// With the first member's address, which tells apart groups of one name.
    Name(&'d str, Option<&'d str>),
    /// Nothing but its size is known.
    Size(u32),
}

impl<'d> Groups<'d> {
    pub fn new(processes: &mut [Process<'d>], world_size: Option<u32>) -> Self {
        let mut groups = Self::default();
        groups.read_joins(processes, world_size);
        groups.read_member_lists(processes);
        groups.add_world(processes, world_size);
        groups.place_waits(processes);
        groups.waits_by_group = groups.oldest_waits();
        groups
    }

    fn with_name(&self, name: &str) -> Option<usize> {
        let by_name = self.by_name.get_or_init(|| {
            let mut by_name = FxHashMap::default();
            for (index, group) in self.all.iter().enumerate() {
                for name in group.name.into_iter().chain(group.id) {
                    by_name.entry(name).and_modify(|known| *known = None).or_insert(Some(index));
                }
            }
            by_name
        });
        *by_name.get(name)?
    }

    fn read_joins(&mut self, processes: &mut [Process<'d>], world_size: Option<u32>) {
        let (mut sets, mut items, mut joins) = (Sets::default(), FxHashMap::default(), Vec::new());
        for (index, process) in processes.iter().enumerate().filter(|(_, process)| !process.shared) {
            for join in process.joins() {
                // A time-out names its group more briefly than the creation did.
                let is_brief = |join: &Join| join.leader.is_none() && join.group.id.is_none();
                let full = if is_brief(join) && join.group.name.is_some() {
                    process
                        .joins()
                        .find(|other| !is_brief(other) && other.group.name == join.group.name)
                        .unwrap_or(join)
                } else {
                    join
                };
                let name = full.group.name.as_deref().map(|name| Key::Name(name, full.leader.as_deref()));
                let id = full.group.id.as_deref().map(Key::Id);
                let name = name.filter(|_| full.leader.is_some() || id.is_none());
                let unnamed =
                    (id.or(name).is_none() && Some(join.size) == world_size).then_some(Key::Size(join.size));
                let found =
                    [id, name, unnamed].map(|key| Some(*items.entry(key?).or_insert_with(|| sets.add())));
                let item = found.into_iter().flatten().reduce(|a, b| sets.join(a, b));
                joins.extend(item.map(|item| (item, (index, join))));
            }
        }
        drop(items);
        for joins in sets.sort_out(joins).iter() {
            let members = joins.iter().map(|&(index, join)| (join.member, index)).collect();
            let mut group =
                GroupOf { members, completed: Vec::with_capacity(joins.len()), ..GroupOf::default() };
            for &(index, join) in joins {
                (group.name, group.id) =
                    (group.name.or(join.group.name.as_deref()), group.id.or(join.group.id.as_deref()));
                group.size = group.size.max(Some(join.size));
                group.completed.extend(join.completed.map(|time| (index, time)));
                if processes[index].memberships.last().is_none_or(|last| last.0 != self.all.len()) {
                    processes[index].memberships.push((self.all.len(), join.member));
                }
            }
            group.title = group.name.or(group.id).unwrap_or("world");
            group.is_world = group.size == world_size
                && group.members.iter().all(|(member, index)| processes[index].who.rank == Some(member));
            self.all.push(group);
        }
    }

    fn read_member_lists(&mut self, processes: &mut [Process<'d>]) {
        let lists =
            processes.iter().flat_map(|process| process.facts(Kinds::MEMBERS)).filter_map(|seen| match seen
                .says()
            {
                Says::Members { group, ranks } => Some((group.name.as_deref()?, ranks)),
                _ => None,
            });
        let lists = grouped(lists);
        if lists.is_empty() {
            return;
        }
        let by_rank: FxHashMap<_, _> = processes
            .iter()
            .enumerate()
            .filter_map(|(index, process)| Some((process.who.rank?, index)))
            .collect();
        for (name, lists) in lists {
            let members: Members = (0..)
                .zip(lists[0])
                .filter_map(|(member, rank)| Some((member, *by_rank.get(rank)?)))
                .collect();
            members
                .iter()
                .for_each(|(member, index)| processes[index].memberships.push((self.all.len(), member)));
            self.all.push(GroupOf {
                title: name,
                name: Some(name),
                size: Some(lists[0].len() as u32),
                members,
                ..GroupOf::default()
            });
        }
    }

    /// Every job has a group of all its ranks, whether or not a log mentions it.
    fn add_world(&mut self, processes: &[Process<'d>], size: Option<u32>) {
        self.world = self.all.iter().position(|group| group.is_world).unwrap_or_else(|| {
            self.all.push(GroupOf { title: "world", size, is_world: true, ..GroupOf::default() });
            self.all.len() - 1
        });
        let ranks =
            processes.iter().enumerate().filter_map(|(index, process)| Some((process.who.rank?, index)));
        let all: Members = ranks.rev().chain(self.all[self.world].members.iter()).collect();
        for group in self.all.iter_mut().filter(|group| group.is_world && group.members.count() < all.count())
        {
            group.members.clone_from(&all);
        }
        self.all[self.world].members = all;
    }

    /// The group that this process means by a name or id.
    pub fn named(&self, process: &Process, name: &str) -> Option<usize> {
        let mut own = process.memberships.iter().map(|&(group, _)| group);
        own.rfind(|&group| self.all[group].name == Some(name) || self.all[group].id == Some(name))
            .or_else(|| self.with_name(name))
    }

    pub fn meant_by(&self, process: &Process, group: &Group) -> Option<usize> {
        let named = group.id.iter().chain(&group.name).find_map(|name| self.named(process, name));
        named.or(group.world.then_some(self.world))
    }

    fn place_waits(&mut self, processes: &[Process<'d>]) {
        for (index, process) in processes.iter().enumerate() {
            self.wait_starts.push(self.waits.len() as u32);
            for (seen, wait) in process.waits() {
                let newest = || {
                    process.memberships.iter().map(|&(group, _)| group).max_by_key(|&group| {
                        let has_completed = self.all[group]
                            .completed
                            .binary_search_by_key(&index, |&(member, _)| member)
                            .is_ok();
                        (!has_completed, self.all[group].size)
                    })
                };
                let largest = || {
                    process
                        .memberships
                        .iter()
                        .filter(|own| wait.member.is_none_or(|member| member == own.1))
                        .map(|own| own.0)
                        .max_by_key(|&group| self.all[group].size)
                };
                let group = match wait.stage {
                    Stage::Creation => self.meant_by(process, &wait.group).or_else(newest),
                    Stage::Link => self.meant_by(process, &wait.group).or_else(largest),
                    Stage::Execution => self
                        .meant_by(process, &wait.group)
                        .or(sole(&process.memberships).filter(|_| wait.member.is_none()).map(|own| own.0)),
                };
                // If its number in the group is not its rank, the group is not that of all ranks.
                let is_unfounded = group == Some(self.world)
                    && wait.member.is_some()
                    && wait.stage == Stage::Execution
                    && wait.member != process.who.rank;
                self.waits.push(Waiting {
                    process: index,
                    seen,
                    wait,
                    group: group.filter(|_| !is_unfounded),
                });
            }
        }
        self.wait_starts.push(self.waits.len() as u32);
        self.infer_named(processes);
        let mut unnamed: Vec<_> = self
            .waits
            .iter_mut()
            .filter(|waiting| waiting.group.is_none() && waiting.wait.member.is_some())
            .collect();
        if unnamed.iter().all(|waiting| waiting.wait.member == processes[waiting.process].who.rank) {
            unnamed.iter_mut().for_each(|waiting| waiting.group = Some(self.world));
        }
    }

    /// A framework and its library name one group differently. It is the one in which every waiter has the number
    /// that it gives; where several fit, those that other names have taken are ruled out.
    fn infer_named(&mut self, processes: &[Process<'d>]) {
        let open = self.waits.iter().enumerate().filter(|(_, waiting)| waiting.group.is_none());
        let by_name =
            grouped(open.filter_map(|(index, waiting)| Some((waiting.wait.group.name.as_deref()?, index))));
        let fitting = |waits: &[usize]| -> Vec<usize> {
            let fits = |group: usize| {
                waits.iter().map(|&index| &self.waits[index]).all(|waiting| {
                    waiting.wait.member.and_then(|member| self.all[group].members.get(member))
                        == Some(waiting.process)
                })
            };
            processes[self.waits[waits[0]].process]
                .memberships
                .iter()
                .map(|own| own.0)
                .filter(|&group| !self.all[group].is_world && fits(group))
                .collect()
        };
        let candidates: Vec<_> = by_name.iter().map(|(_, waits)| fitting(waits)).collect();
        let taken: FxHashSet<_> = candidates.iter().filter_map(sole).copied().collect();
        for ((name, waits), candidates) in by_name.into_iter().zip(candidates) {
            let known = sole(&candidates)
                .or_else(|| sole(candidates.iter().filter(|group| !taken.contains(group))))
                .copied();
            let group = known.unwrap_or_else(|| {
                let members = waits
                    .iter()
                    .rev()
                    .filter_map(|&index| Some((self.waits[index].wait.member?, self.waits[index].process)))
                    .collect();
                self.all.push(GroupOf { members, ..GroupOf::default() });
                self.all.len() - 1
            });
            self.all[group].title = name;
            waits.into_iter().for_each(|index| self.waits[index].group = Some(group));
        }
    }

    pub fn waits_of(&self, process: usize) -> &[Waiting<'d>] {
        &self.waits[self.wait_starts[process] as usize..self.wait_starts[process + 1] as usize]
    }

    fn oldest_waits(&self) -> Vec<(usize, Vec<Waiting<'d>>)> {
        let mut groups = grouped(self.waits.iter().filter_map(|waiting| Some((waiting.group?, *waiting))));
        for (_, waits) in &mut groups {
            waits.arrange_by_key(|waiting| {
                (waiting.process, waiting.wait.sequence.unwrap_or(u64::MAX), waiting.wait.operation.is_none())
            });
            waits.dedup_by_key(|waiting| waiting.process);
        }
        groups
    }
}
