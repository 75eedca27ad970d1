//! Lists of configs, as `configs!` declares them.

use super::config::Config;
use super::expr::Scope;
use super::fuzzer::{Fuzzer, Rejections};
use super::table::{Axis, Column};
use super::term::{Expansion, Term};
use super::value::{Value, kind};
use crate::base::{Result, Seed};

/// A list of configs, as `configs!` declares it.
#[derive(Debug, Clone, Copy)]
pub struct Configs(Node);

#[derive(Debug, Clone, Copy)]
enum Node {
    Table(&'static [Column], Axis),
    Product(&'static [Configs]),
    Join(&'static [Configs]),
    Fuzzed(Fuzzer),
    /// The one config that has no parameters, with tags.
    Tags(&'static [&'static str]),
}

#[doc(hidden)]
impl Configs {
    pub const fn table(columns: &'static [Column], axis: Axis) -> Self {
        Self(Node::Table(columns, axis))
    }

    pub const fn product(factors: &'static [Self]) -> Self {
        Self(Node::Product(factors))
    }

    pub const fn join(parts: &'static [Self]) -> Self {
        Self(Node::Join(parts))
    }

    pub const fn tags(tags: &'static [&'static str]) -> Self {
        Self(Node::Tags(tags))
    }

    pub const fn configs(self) -> Self {
        self
    }

    /// The kinds of value that a parameter is known to take, or `None` if some config lacks it.
    pub const fn kinds(&self, name: &str) -> Option<u8> {
        let count = match self.0 {
            Node::Table(columns, _) => columns.len(),
            Node::Fuzzed(fuzzer) => fuzzer.params.len(),
            Node::Product(parts) | Node::Join(parts) => parts.len(),
            Node::Tags(_) => 0,
        };
        let (mut at, mut found, mut kinds) = (0, 0, 0);
        while at < count {
            let of_part = match self.0 {
                Node::Table(columns, _) => columns[at].kinds_as(name),
                Node::Fuzzed(fuzzer) => fuzzer.params[at].column.kinds_as(name),
                Node::Product(parts) | Node::Join(parts) => parts[at].kinds(name),
                Node::Tags(_) => None,
            };
            if let Some(of_part) = of_part {
                (found, kinds) = (found + 1, kinds | of_part);
            }
            at += 1;
        }
        let needed = if matches!(self.0, Node::Join(_)) { count } else { 1 };
        if found >= needed { Some(kinds) } else { None }
    }

    pub const fn has(&self, name: &str) -> bool {
        self.kinds(name).is_some()
    }

    pub const fn fits(&self, name: &str, accepted: u8) -> bool {
        match self.kinds(name) {
            Some(kinds) => kind::fits(kinds, accepted),
            None => true,
        }
    }
}

impl Configs {
    /// Every config of the list. A fuzzed part gives the first `samples` draws for this seed and op.
    pub fn list(&self, seed: u64, op: &str, samples: usize) -> Result<Vec<Config>> {
        let seed = Seed(seed).with_text(op);
        let expansion = Expansion { seed, samples, overrides: &[], accept: &|_| None };
        self.expand(&expansion, None, &mut Rejections::default())
    }

    /// Every config, each with `dtype` last if there is one.
    pub(crate) fn expand(
        &self,
        expansion: &Expansion<'_>,
        dtype: Option<&str>,
        tally: &mut Rejections,
    ) -> Result<Vec<Config>> {
        let mut configs = Vec::new();
        for term in self.terms() {
            configs.append(&mut term.expand(expansion, dtype, tally)?);
        }
        Ok(configs)
    }

    /// The values that are written out for a parameter, in a table or among the choices of a fuzzed space.
    pub(crate) fn values_of(&self, name: &str) -> Vec<Value> {
        match self.0 {
            Node::Table(columns, axis) => {
                let Some(at) = columns.iter().position(|it| it.name == name) else {
                    return Vec::new();
                };
                axis.rows().into_iter().flatten().map(|mut row| row.swap_remove(at)).collect()
            }
            Node::Fuzzed(fuzzer) => {
                let params = fuzzer.params.iter().filter(|it| it.column.name == name);
                params.flat_map(|it| it.distribution.edges(Scope::of(&Config::default()))).collect()
            }
            Node::Product(parts) | Node::Join(parts) => {
                parts.iter().flat_map(|it| it.values_of(name)).collect()
            }
            Node::Tags(_) => Vec::new(),
        }
    }

    /// Lists that make up this one when they are joined, each with the tags that all its configs have.
    pub(crate) fn parted_by_tags(&self) -> Vec<(Vec<&'static str>, Self)> {
        let parts = match self.0 {
            Node::Table(..) | Node::Fuzzed(_) => Vec::new(),
            Node::Tags(tags) => vec![(tags.to_vec(), *self)],
            Node::Join(parts) => parts.iter().flat_map(Self::parted_by_tags).collect(),
            Node::Product(factors) => {
                let mut products = vec![(Vec::new(), Vec::new())];
                for parts in factors.iter().map(Self::parted_by_tags) {
                    let crossed = products.iter().flat_map(|(tags, lists)| {
                        parts.iter().map(move |(more, list)| {
                            ([&tags[..], more].concat(), [&lists[..], &[*list]].concat())
                        })
                    });
                    products = crossed.collect();
                }
                let product = |(tags, lists): (_, Vec<_>)| (tags, Self::product(lists.leak()));
                products.into_iter().map(product).collect()
            }
        };
        if parts.iter().all(|(tags, _)| tags.is_empty()) {
            vec![(Vec::new(), *self)]
        } else {
            parts
        }
    }

    pub(crate) fn terms(&self) -> Vec<Term> {
        match self.0 {
            Node::Table(columns, axis) => {
                let names = columns.iter().map(|column| column.name).collect();
                vec![Term { tables: vec![(columns, axis)], names, ..Term::default() }]
            }
            Node::Fuzzed(fuzzer) => {
                vec![Term {
                    fuzzers: vec![fuzzer],
                    names: fuzzer.names().collect(),
                    tables: vec![],
                }]
            }
            Node::Tags(_) => vec![Term::default()],
            Node::Join(parts) => parts.iter().flat_map(Self::terms).collect(),
            Node::Product(factors) => {
                factors.iter().fold(vec![Term::default()], |terms, factor| {
                    let others = factor.terms();
                    terms.iter().flat_map(|term| others.iter().map(|it| term.times(it))).collect()
                })
            }
        }
    }
}

impl Fuzzer {
    #[doc(hidden)]
    pub const fn configs(self) -> Configs {
        Configs(Node::Fuzzed(self))
    }
}
