//! Lists of names and other short texts.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::sync::{Mutex, PoisonError};

pub fn join(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    let mut text = String::new();
    for (at, item) in items.into_iter().enumerate() {
        write!(text, "{}{item}", if at == 0 { "" } else { separator }).expect("a string can grow");
    }
    text
}

/// Each item once, in the order in which they first come.
pub fn unique<T: std::hash::Hash + Eq>(items: impl Iterator<Item = T>) -> Vec<T> {
    Vec::from_iter(indexmap::IndexSet::<T>::from_iter(items))
}

/// Each item once, in order.
pub fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    super::sort::sort_by(&mut items, Ord::cmp);
    items.dedup();
    items
}

/// Each text is kept once, however often it is asked for.
pub(crate) fn interned(text: &str) -> &'static str {
    static TEXTS: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    let mut texts = TEXTS.lock().unwrap_or_else(PoisonError::into_inner);
    let kept = texts.get(text).copied().unwrap_or_else(|| text.to_owned().leak());
    texts.insert(kept);
    kept
}
