//! Cycles in a directed graph whose nodes are numbered from zero.

use std::collections::{HashMap, VecDeque};

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::DiGraph;

/// A strongly connected component: a set of nodes that all depend on each other.
#[derive(Debug, PartialEq, Eq)]
pub struct Cycle {
    /// The shortest path from the set's lowest node back to it, with that node at both ends.
    pub path: Vec<usize>,
    /// Every edge inside the set, sorted.
    pub edges: Vec<(usize, usize)>,
}

pub fn cycles(nodes: usize, edges: &[(usize, usize)]) -> Vec<Cycle> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(nodes, edges.len());
    graph.extend_with_edges(edges);
    if toposort(&graph, None).is_ok() {
        return Vec::new();
    }
    let mut set_of = vec![0; nodes];
    let sets = kosaraju_scc(&graph);
    for (set, members) in sets.iter().enumerate() {
        for member in members {
            set_of[member.index()] = set;
        }
    }
    let mut inner = vec![Vec::new(); sets.len()];
    for &(from, to) in edges.iter().filter(|(from, to)| set_of[*from] == set_of[*to]) {
        inner[set_of[from]].push((from, to));
    }
    inner.retain(|edges| !edges.is_empty());
    for edges in &mut inner {
        edges.sort_unstable();
    }
    inner.sort_unstable();
    inner.into_iter().map(|edges| Cycle { path: shortest_loop(&edges), edges }).collect()
}

fn shortest_loop(edges: &[(usize, usize)]) -> Vec<usize> {
    let start = edges[0].0;
    let mut came_from = HashMap::new();
    let mut queue = VecDeque::from([start]);
    while let Some(node) = queue.pop_front().filter(|_| !came_from.contains_key(&start)) {
        let first = edges.partition_point(|(from, _)| *from < node);
        for &(_, to) in edges[first..].iter().take_while(|(from, _)| *from == node) {
            came_from.entry(to).or_insert_with(|| {
                queue.push_back(to);
                node
            });
        }
    }
    let back = std::iter::successors(came_from.get(&start), |node| came_from.get(node));
    let mut path: Vec<usize> =
        [start].into_iter().chain(back.copied().take_while(|node| *node != start)).collect();
    path.push(start);
    path.reverse();
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_cycle_once_by_its_shortest_path() {
        let edges = [(0, 1), (1, 2), (2, 3), (3, 1), (2, 1), (4, 4), (5, 6), (6, 7), (7, 5)];
        let paths: Vec<_> = cycles(8, &edges).into_iter().map(|cycle| cycle.path).collect();
        assert_eq!(paths, [vec![1, 2, 1], vec![4, 4], vec![5, 6, 7, 5]]);
        assert_eq!(cycles(4, &[(0, 1), (0, 2), (1, 3), (2, 3)]), []);
    }

    #[test]
    fn a_long_ring_needs_no_deep_stack() {
        let ring: Vec<_> = (0..50_000).map(|node| (node, (node + 1) % 50_000)).collect();
        assert_eq!(cycles(50_000, &ring)[0].path.len(), 50_001);
    }
}
