use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::base::Result;
use crate::input::Description;
use crate::results::TensorInfo;

/// The built arguments of one group. Rivals that take an argument as the same type get the very same
/// memory, so neither gains from where its pages happen to lie.
#[derive(Default)]
pub(crate) struct ArgumentCache(RefCell<HashMap<CacheKey, (Description, BuiltArgument)>>);

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CacheKey {
    pub(super) name: &'static str,
    pub(super) storage: TypeId,
    /// Tells apart the rotating inputs, or the copies of a mutable argument.
    pub(super) number: usize,
    pub(super) is_mutable: bool,
}

#[derive(Clone)]
pub(super) struct BuiltArgument {
    pub(super) value: Rc<dyn Any>,
    /// `None` if it holds no tensor.
    pub(super) info: Option<TensorInfo>,
}

impl ArgumentCache {
    /// Frees the arguments, so that they can be built in another variation. Files are not read again.
    pub(crate) fn clear(&self) {
        let is_file = |described: &Description| matches!(described, Description::File(_));
        self.0.borrow_mut().retain(|key, (described, _)| !key.is_mutable && is_file(described));
    }

    /// The argument, which is built if it is not there yet.
    pub(super) fn get(
        &self,
        key: CacheKey,
        description: &Description,
        build: &dyn Fn() -> Result<BuiltArgument>,
    ) -> Result<BuiltArgument> {
        if let Some((_, built)) = self.0.borrow().get(&key).filter(|(it, _)| it == description) {
            return Ok(built.clone());
        }
        let built = build()?;
        self.0.borrow_mut().insert(key, (description.clone(), built.clone()));
        Ok(built)
    }
}
