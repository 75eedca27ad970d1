use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use super::custody::Custody;
use crate::base::Result;
use crate::input::{Description, Identity, Span};
use crate::plan::Draw;
use crate::tensor::TensorInfo;

/// The built arguments of one group. Rivals that take an argument as the same type get the very same
/// memory, so neither gains from where its pages happen to lie.
#[derive(Default)]
pub(crate) struct ArgumentCache {
    built: RefCell<HashMap<CacheKey, (Description, BuiltArgument)>>,
    /// How many calls the rivals have made together. Each goes on in the cycle of draws where the last has
    /// stopped, or else it would find the draws warm that its rival has just had.
    pub(super) turn: Cell<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    /// The contender that has it to itself, if one does.
    pub(super) owner: Option<&'static str>,
    /// A hash of the config, unless any config of the op may have it.
    pub(super) config: Option<u64>,
    pub(super) name: &'static str,
    pub(super) storage: TypeId,
    pub(super) packing: Option<Identity>,
    pub(super) draw: Draw,
    pub(super) is_mutable: bool,
    /// Whether its values or its place are not the timed ones.
    pub(super) is_changed: bool,
}

#[derive(Clone)]
pub(super) struct BuiltArgument {
    pub(super) value: Rc<dyn Any>,
    /// `None` if it holds no tensor.
    pub(super) info: Option<TensorInfo>,
    /// Empty for a type whose memory cannot be watched.
    pub(super) spans: Rc<[Span]>,
    /// Otherwise only the margins of its spans may be used.
    pub(super) is_built_in: bool,
    pub(super) custody: Rc<Custody>,
    /// For a copy of an in-place input, if it is known how it differs from an original.
    pub(super) changes: Rc<Cell<Option<Changes>>>,
    pub(super) build_ns: f64,
    pub(super) view_rank: usize,
    /// What the user should know of the file that it was read from.
    pub(super) notes: Vec<String>,
}

pub(super) struct Changes {
    pub(super) original: Rc<dyn Any>,
    /// Of bytes.
    pub(super) ranges: Rc<[Range<usize>]>,
}

impl BuiltArgument {
    /// The value of a mutable argument.
    pub(super) fn cell(&self) -> Option<&RefCell<Box<dyn Any>>> {
        self.value.downcast_ref()
    }
}

impl ArgumentCache {
    /// Frees the arguments, so that they can be built in another variation. Files are not read again.
    pub(crate) fn clear(&self) {
        let is_file = |described: &Description| matches!(described, Description::File(_));
        self.built.borrow_mut().retain(|key, (described, _)| !key.is_mutable && is_file(described));
    }

    /// Frees the files too, since a contender may have written into them.
    pub(crate) fn purge(&self) {
        self.built.borrow_mut().clear();
    }

    pub(super) fn free(&self, contender: &str) {
        self.built.borrow_mut().retain(|key, _| key.owner != Some(contender));
    }

    /// The argument, which is built if it is not there yet. An input whose memory cannot be watched is
    /// kept for `contender` alone, so that a stray write into it cannot reach a rival.
    pub(super) fn get(
        &self,
        key: CacheKey,
        contender: &'static str,
        description: &Description,
        build: &dyn Fn() -> Result<BuiltArgument>,
    ) -> Result<BuiltArgument> {
        let own_key = CacheKey { owner: Some(contender), ..key };
        for key in [key, own_key] {
            if let Some((_, built)) =
                self.built.borrow().get(&key).filter(|(it, _)| it == description)
            {
                return Ok(built.clone());
            }
        }
        let built = build()?;
        let is_watched = built.is_built_in && !built.spans.is_empty();
        let key = if is_watched || key.is_mutable { key } else { own_key };
        self.built.borrow_mut().insert(key, (description.clone(), built.clone()));
        Ok(built)
    }
}
