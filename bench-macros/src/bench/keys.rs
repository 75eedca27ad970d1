//! The keys of one attribute.

use syn::{Ident, Result};

use crate::error::bail;

pub(super) struct Keys {
    known: &'static [&'static str],
    seen: Vec<Ident>,
}

impl Keys {
    pub(super) fn new(known: &'static [&'static str]) -> Self {
        Self { known, seen: Vec::new() }
    }

    /// Refuses a key that is unknown or repeated.
    pub(super) fn add(&mut self, key: &Ident) -> Result<()> {
        if self.known.is_empty() {
            bail!(key, "this attribute has no keys");
        } else if !self.known.iter().any(|known| key == known) {
            bail!(key, "unknown key `{key}`; the keys are: {}", self.known.join(", "));
        } else if self.seen.contains(key) {
            bail!(key, "`{key}` is given twice");
        }
        self.seen.push(key.clone());
        Ok(())
    }

    /// Refuses the second of these keys, if there is one.
    pub(super) fn at_most_one(&self, of: &[&str]) -> Result<()> {
        let mut given = self.seen.iter().filter(|key| of.iter().any(|other| *key == other));
        match (given.next(), given.next()) {
            (Some(first), Some(second)) => bail!(second, "give `{first}` or `{second}`, not both"),
            _ => Ok(()),
        }
    }
}
