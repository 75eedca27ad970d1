//! Choosing by name among the listed values of a parameter that has a type of the user's.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::base::{Result, bail, guarded, join};
use crate::params::listed::is_listed;
use crate::params::{Config, Value, split_list};
use crate::registry::functions;

thread_local! {
    /// By the op and the parameter.
    static KNOWN: RefCell<HashMap<[&'static str; 2], Option<Choices>>> = RefCell::default();
}

#[derive(Clone)]
pub(super) struct Choices(Rc<[Value]>);

/// For a config that was read from text. Its arguments can then find the values that it names.
pub(super) fn list_what_is_named(op: &'static str, config: &Config) {
    for (name, _) in config.iter().filter(|(_, value)| matches!(value, Value::Str(_))) {
        Choices::of(op, name);
    }
}

impl Choices {
    /// `None` if the parameter has a type of opbench's.
    pub(super) fn of(op: &'static str, name: &'static str) -> Option<Self> {
        KNOWN.with_borrow_mut(|known| {
            known.entry([op, name]).or_insert_with(|| Self::new(op, name)).clone()
        })
    }

    fn new(op: &str, name: &str) -> Option<Self> {
        let of_op = functions().iter().filter(|it| it.op == op);
        let lists = of_op.flat_map(|it| it.tuning.iter().map(|it| it.axes).chain([it.configs]));
        let mut values = Vec::new();
        for value in
            lists.flat_map(|list| guarded(|| Result::<_>::Ok(list.values_of(name)))).flatten()
        {
            is_listed(&value).then_some(())?;
            values.extend((!values.contains(&value)).then_some(value));
        }
        (!values.is_empty()).then(|| Self(values.into()))
    }

    /// The one that `text` names. Spaces, quotes and a path in front do not matter, nor does the letter case
    /// unless two differ only in that.
    pub(super) fn one(&self, text: &str) -> Result<Value> {
        let bare = |text: &str| {
            let start = text.find(['(', '{']).unwrap_or(text.len());
            let name = &text[text[..start].rfind("::").map_or(0, |at| at + 2)..];
            name.replace(|it: char| it.is_whitespace() || "\"\\".contains(it), "")
        };
        let matching = |is_alike: fn(&str, &str) -> bool| {
            Vec::from_iter(self.0.iter().filter(|it| is_alike(&bare(&it.to_string()), &bare(text))))
        };
        match (&matching(str::eq)[..], &matching(str::eq_ignore_ascii_case)[..]) {
            ([only], _) | ([], [only]) => Ok((*only).clone()),
            _ => {
                bail!("`{}` names none of its listed values: {}", text.trim(), join(&*self.0, ", "))
            }
        }
    }

    /// Those that `text` names, between commas. A struct's name has commas of its own.
    pub(super) fn several(&self, text: &str) -> Result<Vec<Value>> {
        let (mut chosen, mut name) = (Vec::new(), Vec::new());
        for piece in split_list(text) {
            name.push(piece);
            if name.concat().matches('{').count() <= name.concat().matches('}').count() {
                chosen.push(self.one(&std::mem::take(&mut name).join(","))?);
            }
        }
        if name.is_empty() { Ok(chosen) } else { bail!("a `{{` is not closed") }
    }
}
