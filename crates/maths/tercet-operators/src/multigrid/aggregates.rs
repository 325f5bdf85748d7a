//! Groups of strongly connected nodes, each of which becomes one node of the next level.

use super::connection::{Connections, MUTUAL};

/// The owner of a node that has no strong connection, and is left to the smoother.
pub const NONE: u32 = u32::MAX;

pub struct Aggregates {
    /// The aggregate of each node.
    pub owners: Vec<u32>,
    pub count: usize,
}

impl Aggregates {
    pub fn new(connections: &Connections<'_>) -> Self {
        let mut made = Self { owners: vec![NONE; connections.nodes()], count: 0 };
        // A node whose neighbours are all free starts an aggregate with them.
        for node in 0..connections.nodes() {
            if made.owners[node] == NONE {
                let neighbours = connections.of(node).filter(|link| link.1 >= MUTUAL);
                if neighbours.clone().all(|link| made.owners[link.0] == NONE) {
                    made.start(node, neighbours);
                }
            }
        }
        // The others join their strongest neighbour among those. All choose first, so that no aggregate grows a tail.
        let free = |&node: &usize| made.owners[node] == NONE;
        let choices: Vec<_> = (0..connections.nodes())
            .filter(free)
            .map(|node| (node, made.beside(connections, node)))
            .collect();
        choices.iter().for_each(|&(node, owner)| made.owners[node] = owner);
        for (node, _) in choices {
            if made.owners[node] == NONE {
                made.owners[node] = made.beside(connections, node);
            }
            if made.owners[node] == NONE {
                made.start(node, connections.of(node).filter(|link| link.1 > 0));
            }
        }
        made
    }

    /// Makes an aggregate of a node and its neighbours, if it has any.
    #[inline(always)]
    fn start(&mut self, node: usize, neighbours: impl Iterator<Item = (usize, u8)>) {
        for (neighbour, _) in neighbours {
            (self.owners[node], self.owners[neighbour]) = (self.count as u32, self.count as u32);
        }
        self.count += usize::from(self.owners[node] != NONE);
    }

    /// The aggregate of the strongest neighbour that has one.
    fn beside(&self, connections: &Connections<'_>, node: usize) -> u32 {
        let taken = connections.of(node).filter(|link| link.1 > 0 && self.owners[link.0] != NONE);
        taken.min_by_key(|link| !(link.1 % MUTUAL)).map_or(NONE, |link| self.owners[link.0])
    }

    /// Whether they can serve for new values: every node with a strong connection has one within its aggregate.
    pub fn suit(&self, connections: &Connections<'_>) -> bool {
        let is_served = |node: usize| {
            let mut strong = connections.of(node).filter(|link| link.1 > 0).peekable();
            strong.peek().is_none()
                || strong.any(|link| {
                    self.owners[node] != NONE && self.owners[link.0] == self.owners[node]
                })
        };
        self.owners.len() == connections.nodes() && (0..self.owners.len()).all(is_served)
    }
}
