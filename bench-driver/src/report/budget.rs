//! Fitting the parts of a report into a size.

use crate::base::sort_by_key;

/// A part of a report that may lose entries from its end.
#[derive(Default)]
pub(super) struct ReportPart {
    /// What an entry is, such as `row`.
    pub(super) unit: &'static str,
    pub(super) opening: String,
    pub(super) entries: Vec<String>,
    pub(super) closing: String,
    pub(super) left_out: usize,
}

impl ReportPart {
    /// In bytes, which are never fewer than characters.
    pub(super) fn len(&self) -> usize {
        self.parts().map(String::len).sum()
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = &String> {
        [&self.opening].into_iter().chain(&self.entries).chain([&self.closing])
    }

    /// Returns the room that it takes then.
    pub(super) fn cut_to(&mut self, room: usize) -> usize {
        let mut len = self.len();
        while len > room {
            let Some(last) = self.entries.pop() else { break };
            (len, self.left_out) = (len - last.len(), self.left_out + 1);
        }
        if len > room || (self.entries.is_empty() && self.left_out > 0) {
            (self.opening, self.closing) = Default::default();
        }
        self.len()
    }
}

/// Small sections stay whole, and the large ones share the rest evenly. Returns the room that is left.
pub(super) fn share(sections: &mut [ReportPart], mut room: usize) -> usize {
    let mut by_size = Vec::from_iter(sections);
    sort_by_key(&mut by_size, |section| section.len());
    for (sharing, section) in (1..=by_size.len()).rev().zip(by_size) {
        room -= section.cut_to(room / sharing);
    }
    room
}
