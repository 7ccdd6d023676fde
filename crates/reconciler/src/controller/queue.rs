//! Which unit of work comes next.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use tokio::time::Instant;

/// First in, first out. A key is in it once, and is not handed out again until it is done.
pub struct Queue<K> {
    ready: VecDeque<K>,
    wanted: BTreeSet<K>,
    taken: BTreeSet<K>,
    timers: BTreeSet<(Instant, K)>,
    timer_of: BTreeMap<K, Instant>,
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self {
            ready: VecDeque::new(),
            wanted: BTreeSet::new(),
            taken: BTreeSet::new(),
            timers: BTreeSet::new(),
            timer_of: BTreeMap::new(),
        }
    }
}

impl<K: Ord + Clone> Queue<K> {
    pub fn add(&mut self, key: K) {
        if self.wanted.insert(key.clone()) && !self.taken.contains(&key) {
            self.ready.push_back(key);
        }
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Hands out the next key and cancels its timer.
    pub fn take(&mut self) -> Option<K> {
        let key = self.ready.pop_front()?;
        self.wanted.remove(&key);
        self.taken.insert(key.clone());
        if let Some(wake_at) = self.timer_of.remove(&key) {
            self.timers.remove(&(wake_at, key.clone()));
        }
        Some(key)
    }

    pub fn done(&mut self, key: &K) {
        if self.taken.remove(key) && self.wanted.contains(key) {
            self.ready.push_back(key.clone());
        }
    }

    /// Adds a key that was taken again at `wake_at`, unless something else adds it sooner.
    pub fn add_at(&mut self, key: K, wake_at: Instant) {
        self.timer_of.insert(key.clone(), wake_at);
        self.timers.insert((wake_at, key));
    }

    /// Adds the keys whose time has come, and returns when the next is due.
    pub fn add_due(&mut self) -> Option<Instant> {
        let now = Instant::now();
        while self.timers.first()?.0 <= now {
            let (_, key) = self.timers.pop_first()?;
            self.add(key);
        }
        self.timers.first().map(|(wake_at, _)| *wake_at)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_key_that_changes_while_it_is_worked_on_comes_back_once_afterwards() {
        let mut queue = Queue::default();
        queue.add("a");
        assert_eq!(queue.take(), Some("a"));
        for key in ["a", "b", "a"] {
            queue.add(key);
        }
        assert_eq!([queue.take(), queue.take()], [Some("b"), None]);
        queue.done(&"a");
        assert_eq!([queue.take(), queue.take()], [Some("a"), None]);
    }

    #[test]
    fn only_a_timer_that_is_due_adds_its_key() {
        let mut queue = Queue::default();
        let later = Instant::now() + Duration::from_hours(1);
        queue.add_at("due", Instant::now());
        queue.add_at("later", later);
        assert_eq!(queue.add_due(), Some(later));
        assert_eq!([queue.take(), queue.take()], [Some("due"), None]);
        queue.add("later");
        assert_eq!(queue.take(), Some("later"));
        assert_eq!(queue.add_due(), None);
    }
}
