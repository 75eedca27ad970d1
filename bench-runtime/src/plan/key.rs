//! What tells one case from another.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::base::{join, sorted};
use crate::params::{Config, split_config};

/// It displays as the case's id. Keys that spell their parameters in another order are equal.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct CaseKey {
    pub op: String,
    /// A function's name. That of a variant has the values of its axes too, as in `gemm[MR=4]`.
    pub contender: String,
    /// Each name, and its value as an id spells it.
    pub params: Vec<(String, String)>,
}

/// Equal for the cases of one group.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct GroupKey {
    pub op: String,
    /// With its parameters in the order of their names.
    pub config: String,
}

impl CaseKey {
    pub fn new(op: &str, contender: &str, config: &Config) -> Self {
        let params = config.iter().map(|(name, value)| (name.to_owned(), value.to_string()));
        Self { op: op.to_owned(), contender: contender.to_owned(), params: params.collect() }
    }

    /// For an id that a user has typed, a file holds, or another program has sent.
    pub fn parse(id: &str) -> Self {
        let [op, contender, config] = parts_of(id);
        let params = split_config(config)
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        Self { op: op.to_owned(), contender: contender.to_owned(), params: params.collect() }
    }

    /// The contender, or the tuned function that it is a variant of.
    pub fn function(&self) -> &str {
        let variant = self.contender.split_once('[').filter(|(_, values)| values.contains('='));
        variant.map_or(&self.contender, |(function, _)| function)
    }

    /// The key of another contender at the same config.
    pub fn of_rival(&self, contender: &str) -> Self {
        Self { contender: contender.to_owned(), ..self.clone() }
    }

    /// Equal for all variants of one function at one config.
    pub fn of_function(&self) -> Self {
        self.of_rival(self.function())
    }

    pub fn group(&self) -> GroupKey {
        GroupKey { op: self.op.clone(), config: spelled(self.sorted_params()) }
    }

    /// As the id spells it, such as `n=4096,dtype=f32`.
    pub fn config(&self) -> String {
        spelled(&self.params)
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(other, _)| other == name).map(|(_, value)| &value[..])
    }

    fn sorted_params(&self) -> Vec<&(String, String)> {
        sorted(self.params.iter())
    }
}

fn spelled<'a>(params: impl IntoIterator<Item = &'a (String, String)>) -> String {
    join(params.into_iter().map(|(name, value)| format!("{name}={value}")), ",")
}

/// The op, the contender and the config.
pub(super) fn parts_of(id: &str) -> [&str; 3] {
    let mut parts = id.splitn(3, '/');
    [(); 3].map(|()| parts.next().unwrap_or_default())
}

impl PartialEq for CaseKey {
    fn eq(&self, other: &Self) -> bool {
        (&self.op, &self.contender) == (&other.op, &other.contender)
            && (self.params == other.params || self.sorted_params() == other.sorted_params())
    }
}

impl Eq for CaseKey {}

impl Hash for CaseKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.op, &self.contender, self.sorted_params()).hash(state);
    }
}

impl fmt::Display for CaseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.op, self.contender, self.config())
    }
}

impl From<String> for CaseKey {
    fn from(id: String) -> Self {
        Self::parse(&id)
    }
}

impl From<CaseKey> for String {
    fn from(key: CaseKey) -> Self {
        key.to_string()
    }
}

#[cfg(test)]
#[test]
fn a_key_prints_as_its_id_and_ignores_the_order_of_its_parameters() {
    let id = r#"op/f[K=2,s=a]/n=[1,2],path=a/b.mtx,text="x=1,y""#;
    let key = CaseKey::parse(id);
    assert_eq!(
        [&key.to_string(), key.function(), key.param("path").unwrap()],
        [id, "f", "a/b.mtx"]
    );
    let [one, other, third] = ["op/f/m=1,n=2", "op/f/n=2,m=1", "op/f/m=2,n=1"].map(CaseKey::parse);
    assert!(one == other && one.group() == other.of_rival("g").group() && one != third);
    assert_eq!(std::collections::HashSet::from([one, other, third]).len(), 2);
}
