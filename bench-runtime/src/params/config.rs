use std::fmt;

use indexmap::IndexMap;

use super::convert::FromValue;
use super::value::{Device, Value};
use crate::base::{Context, Result, bail, sort_by_key};

/// One value for each parameter. It displays as in an id: `rows=64,cols=32`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config(pub(crate) Vec<(&'static str, Value)>);

impl Config {
    /// The value of a parameter, as the type asked for.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        let Some(value) = self.value(name) else {
            bail!("there is no parameter `{name}` in {self}")
        };
        T::from_value(&value).context(format_args!("parameter `{name}`"))
    }

    /// The parameters and their values, in the order of their declaration.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Value)> {
        self.0.iter().map(|(name, value)| (*name, value))
    }

    #[doc(hidden)]
    pub fn find(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// A parameter's value, or the list of a family's: `k` stands for `[k0, k1, k2]`.
    pub(crate) fn value(&self, name: &str) -> Option<Value> {
        let is_member = |it: &str, at| it.strip_prefix(name).is_some_and(|it| it.parse() == Ok(at));
        self.find(name).cloned().or_else(|| {
            let members = (0_usize..).map_while(|at| self.iter().find(|(it, _)| is_member(it, at)));
            let members: Vec<Value> = members.map(|(_, value)| value.clone()).collect();
            (!members.is_empty()).then(|| members.into())
        })
    }

    pub(crate) fn set(&mut self, name: &'static str, value: Value) {
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some(entry) => entry.1 = value,
            None => self.0.push((name, value)),
        }
    }

    /// These parameters, and then the other's.
    pub(crate) fn with(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    pub(crate) fn to_json(&self) -> IndexMap<String, serde_json::Value> {
        self.iter().map(|(name, value)| (name.to_owned(), value.to_json())).collect()
    }

    /// Parameters that `names` lacks go last.
    pub(super) fn put_in_order(&mut self, names: &[&str]) {
        let place = |name| names.iter().position(|other| *other == name).unwrap_or(usize::MAX);
        sort_by_key(&mut self.0, |(name, _)| place(*name));
    }

    pub(crate) fn device(&self) -> Option<Device> {
        Device::from_value(self.find("device")?).ok()
    }

    /// A list of this one config, as `configs!` spells it. `dtype` comes from `types`, so it is left out.
    #[doc(hidden)]
    pub fn as_rust(&self) -> String {
        let entries = self.iter().filter(|(name, _)| *name != "dtype");
        let (names, values): (Vec<_>, Vec<_>) =
            entries.map(|(name, value)| (name, value.as_rust())).unzip();
        match (names.len(), names.join(", "), values.join(", ")) {
            (1, name, value) => format!("{{ {name} in [{value}] }}"),
            (_, names, values) => format!("{{ ({names}) in [({values})] }}"),
        }
    }

    /// A spelling that does not depend on the order of declaration, and leaves out some parameters.
    pub(crate) fn key(&self, without: &[&str]) -> String {
        let mut sorted = self.0.clone();
        sorted.retain(|(name, _)| !without.contains(name));
        sort_by_key(&mut sorted, |(name, _)| *name);
        Self(sorted).to_string()
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, (name, value)) in self.iter().enumerate() {
            write!(f, "{}{name}={value}", if at == 0 { "" } else { "," })?;
        }
        Ok(())
    }
}
