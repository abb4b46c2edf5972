//! The cards that have CANN logs, and whom the lines of each one name.

use std::collections::{HashMap, HashSet};

use rootrank_facts::{Arrange, Group, Join, Peer, Stage, Time};

use super::nodes::Node;
use crate::cleaned::{
    processes::{Process, is_on_card, written},
    root_cause::identifier,
};

/// A position in [`Cards`].
pub type Card = usize;

/// The kinds of wait that ascend-fd follows, each by itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    /// `Transport init error`, which names a host and a card.
    Transport,
    Link,
    Notify,
    /// A wait in the card's own log.
    AiCpu,
}

/// Each card waits for the next. In a cycle, the last is one that came before.
#[derive(Default)]
pub struct Trail {
    pub cards: Vec<Card>,
    /// The address that the last waits for, if no log is of that card.
    pub beyond: Option<String>,
}

type Member<'d> = (&'d str, Option<&'d str>, u32);

pub struct Cards<'n, 'd> {
    pub all: Vec<(&'n Node<'d>, &'n Process<'d>)>,
    /// Those with an error line, by its time.
    pub failed: Vec<(Time, Card)>,
    by_port: HashMap<&'n str, Vec<Card>>,
    /// By the node's name, and by its address.
    by_place: HashMap<(&'n str, u32), Card>,
    by_member: HashMap<Member<'d>, Card>,
}

/// Disjoint groups may share a name, but not a leader.
fn member(join: &Join, number: u32) -> Option<Member<'_>> {
    let leader = join.leader.as_deref().filter(|_| join.group.id.is_none() && !join.group.world);
    Some((identifier(&join.group)?, leader, number))
}

impl<'n, 'd> Cards<'n, 'd> {
    pub fn new(nodes: &'n [Node<'d>]) -> Self {
        let all: Vec<_> =
            nodes.iter().flat_map(|node| node.processes.iter().map(move |it| (node, it))).collect();
        let (mut by_port, mut by_place, mut by_member) =
            (HashMap::<_, Vec<_>>::new(), HashMap::new(), HashMap::new());
        let mut failed = Vec::new();
        for (card, &(node, process)) in all.iter().enumerate() {
            process.who.ports.iter().for_each(|port| by_port.entry(port.as_str()).or_default().push(card));
            let hosts = process.who.address.iter().chain([&node.name]);
            by_place.extend(hosts.filter_map(|host| Some(((host.as_str(), process.card()?), card))));
            by_member.extend(process.joins().filter_map(|join| Some((member(join, join.member)?, card))));
            failed.extend(process.first_error().and_then(written).map(|time| (time, card)));
        }
        failed.arrange();
        Self { all, failed, by_port, by_place, by_member }
    }

    pub fn process(&self, card: Card) -> &'n Process<'d> {
        self.all[card].1
    }

    pub fn name(&self, card: Card) -> String {
        self.all[card].0.card_name(self.process(card).card())
    }

    pub fn each(&self) -> std::ops::Range<Card> {
        0..self.all.len()
    }

    /// A card may come twice.
    pub fn in_order_of_failure(&self) -> impl Iterator<Item = Card> {
        self.failed.iter().map(|&(_, card)| card).chain(self.each())
    }

    /// The size of the largest communicator.
    pub fn world_size(&self) -> Option<u32> {
        self.all.iter().flat_map(|(_, process)| process.joins()).map(|join| join.size).max()
    }

    /// A virtual address repeats on every node, and then means the writer's own.
    pub fn at_port(&self, writer: Card, port: &str) -> Option<Card> {
        match self.by_port.get(port)?[..] {
            [only] => Some(only),
            ref several => {
                several.iter().copied().find(|&it| std::ptr::eq(self.all[it].0, self.all[writer].0))
            }
        }
    }

    pub fn at_place(&self, writer: Card, peer: &Peer) -> Option<Card> {
        let host = peer.host.as_deref().unwrap_or(&self.all[writer].0.name);
        self.by_place.get(&(host, peer.device?)).copied()
    }

    fn in_group(&self, writer: Card, group: &Group, number: u32) -> Option<Card> {
        let joins = || self.process(writer).joins();
        let is_it = |join: &&Join| {
            identifier(group)
                .is_some_and(|name| join.group.id.iter().chain(&join.group.name).any(|it| it == name))
        };
        let join = joins().find(is_it).or_else(|| joins().max_by_key(|join| join.size))?;
        self.by_member.get(&member(join, number)?).copied()
    }

    /// Whom a card waits for: each peer as its line names it, with its card if that has logs.
    pub fn awaited(&self, card: Card, via: Via) -> impl Iterator<Item = (&'d Peer, Option<Card>)> {
        let waits = self.process(card).waits().filter(move |(fact, wait)| match via {
            Via::Transport | Via::Link => wait.stage == Stage::Link,
            Via::Notify => wait.stage == Stage::Execution && !is_on_card(fact),
            Via::AiCpu => wait.stage == Stage::Execution && is_on_card(fact),
        });
        let peers = waits.flat_map(|(_, wait)| wait.peers.iter().map(move |peer| (wait, peer)));
        peers.filter(move |(_, peer)| via != Via::Transport || peer.host.is_some()).map(
            move |(wait, peer)| {
                let placed = self.at_place(card, peer);
                let named = || {
                    let at_port = peer.port.as_deref().and_then(|port| self.at_port(card, port));
                    at_port.or(placed).or_else(|| self.in_group(card, &wait.group, peer.member?))
                };
                (peer, if via == Via::Transport { placed } else { named() })
            },
        )
    }

    /// Follows the waits from the first card to fail that has one of this kind.
    pub fn trail(&self, via: Via) -> Trail {
        let mut starts = self.in_order_of_failure();
        let Some(start) = starts.find(|&card| self.awaited(card, via).next().is_some()) else {
            return Trail::default();
        };
        // A row of the table of links comes before a wait for peer access, whichever the cleaned files quote first.
        let next = |card| {
            let known = self.awaited(card, via).filter(|&(_, far)| far.is_some_and(|far| far != card));
            known.min_by_key(|(peer, _)| peer.port.is_none())?.1
        };
        let cards = follow(start, next);
        let last = cards[cards.len() - 1];
        let address = || self.awaited(last, via).find_map(|(peer, _)| peer.port.clone());
        Trail { beyond: next(last).is_none().then(address).flatten(), cards }
    }

    /// Follows the waits backwards from `end`, as far as they go.
    pub fn trail_to(&self, end: Card, via: Via) -> Trail {
        let mut waiters = HashMap::new();
        for card in self.each() {
            for far in self.awaited(card, via).filter_map(|(_, far)| far).filter(|&far| far != card) {
                waiters.entry(far).or_insert(card);
            }
        }
        let mut cards = follow(end, |card| waiters.get(&card).copied());
        cards.reverse();
        Trail { cards, beyond: None }
    }
}

fn follow(start: Card, next: impl Fn(Card) -> Option<Card>) -> Vec<Card> {
    let mut seen = HashSet::new();
    std::iter::successors(Some(start), |&card| seen.insert(card).then(|| next(card)).flatten()).collect()
}

impl Trail {
    pub fn is_cycle(&self) -> bool {
        self.cards.split_last().is_some_and(|(last, before)| before.contains(last))
    }

    /// The card at which it stops, or those of the cycle that it runs into.
    pub fn ends(&self) -> &[Card] {
        let first = self.cards.iter().position(|card| Some(card) == self.cards.last());
        &self.cards[first.unwrap_or(0)..]
    }

    pub fn has_steps(&self) -> bool {
        self.cards.len() + usize::from(self.beyond.is_some()) > 1
    }
}
