//! Who could have made a stray write into an argument that rivals share.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// A function that may be accused.
pub(crate) struct Suspect {
    name: &'static str,
    accusation: RefCell<Option<Accusation>>,
}

#[derive(Clone)]
pub(crate) struct Accusation {
    pub(crate) reason: String,
    /// All who were called since the argument was last seen clean, this one included.
    pub(crate) suspects: Vec<&'static str>,
}

impl Suspect {
    pub(super) fn new(name: &'static str) -> Rc<Self> {
        Rc::new(Self { name, accusation: RefCell::default() })
    }

    pub(crate) fn take_accusation(&self) -> Option<Accusation> {
        self.accusation.take()
    }
}

/// Of one argument.
#[derive(Default)]
pub(super) struct Custody {
    callers: RefCell<Vec<Rc<Suspect>>>,
    is_spoilt: Cell<bool>,
}

impl Custody {
    pub(super) fn hand_to(&self, caller: &Rc<Suspect>) {
        let mut callers = self.callers.borrow_mut();
        if !callers.iter().any(|it| Rc::ptr_eq(it, caller)) {
            callers.push(caller.clone());
        }
    }

    /// Whether another function has had it since it was last seen clean, or it is known to be spoilt.
    pub(super) fn is_in_doubt_for(&self, caller: &Rc<Suspect>) -> bool {
        self.is_spoilt.get() || self.callers.borrow().iter().any(|it| !Rc::ptr_eq(it, caller))
    }

    pub(super) fn clear(&self) {
        self.callers.borrow_mut().clear();
    }

    /// Only the first sight of a write accuses anyone. Those who come later have had spoilt memory.
    pub(super) fn accuse(&self, reason: &str) {
        if self.is_spoilt.replace(true) {
            return;
        }
        let callers = self.callers.take();
        let accusation = Accusation {
            reason: reason.to_owned(),
            suspects: callers.iter().map(|it| it.name).collect(),
        };
        for caller in &callers {
            let mut known = caller.accusation.borrow_mut();
            if known.as_ref().is_none_or(|it| it.suspects.len() > callers.len()) {
                *known = Some(accusation.clone());
            }
        }
    }
}
