//! A hash of some functions, with all code and constants that they reach, that no address affects.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use indexmap::IndexSet;

use super::code::{Code, within};

/// The size of the place in a source file that a panic reports: a name, a line and a column.
const LOCATION_SIZE: u64 = 24;
const FEWEST_NAMES: usize = 3;

impl Code {
    /// `roots` are distances from the program's entry point. `None` if there are none, or one is no function.
    pub(crate) fn fingerprint(&self, roots: &[i64]) -> Option<u64> {
        let mut walk = Walk { code: self, seen: IndexSet::new(), hasher: DefaultHasher::new() };
        for &root in roots {
            let address = self.elf.header.entry.wrapping_add_signed(root);
            self.function_at(address)?;
            walk.refer_to(address);
        }
        let mut done = 0;
        while let Some(&start) = walk.seen.get_index(done) {
            match self.function_at(start) {
                Some(function) => walk.add_function(function),
                None => walk.add_item(self.item_at(start)),
            }
            done += 1;
        }
        (done > 0).then(|| walk.hasher.finish())
    }

    fn function_at(&self, address: u64) -> Option<&Range<u64>> {
        let before = self.functions.partition_point(|function| function.start <= address);
        self.functions[..before].last().filter(|function| function.contains(&address))
    }

    /// A `match` that gives a string becomes a table of the distances back to those strings. If the item is
    /// one, this returns their first letters.
    fn names_in_table(&self, item: &Range<u64>) -> Vec<u8> {
        let letter = |entry: u64| {
            let target = self.elf.follow(entry, item.start).ok().filter(|&it| it < item.start)?;
            let is_near = self.elf.section_at(item.start)?.addresses().contains(&target);
            self.elf
                .read::<u8>(target)
                .ok()
                .filter(|it| is_near && (it.is_ascii_graphic() || *it == b' '))
        };
        let letters = Vec::from_iter(item.clone().step_by(4).map_while(letter));
        if letters.len() < FEWEST_NAMES { Vec::new() } else { letters }
    }

    /// The C library knows a program by a word that points to itself. What follows it belongs to no code.
    fn is_program_handle(&self, item: &Range<u64>) -> bool {
        let first = within(&self.pointers, item, |it| it.address).first();
        first.is_some_and(|it| it.address == item.start && it.target() == Some(item.start))
    }

    /// Whether an item is a place in a source file. An edit above a function changes its lines.
    fn is_location(&self, item: &Range<u64>) -> bool {
        let [pointer] = within(&self.pointers, item, |it| it.address) else { return false };
        let (Some(name), Ok(len)) = (pointer.target(), self.elf.read::<u64>(item.start + 8)) else {
            return false;
        };
        item.end - item.start >= LOCATION_SIZE
            && pointer.address == item.start
            && self.elf.slice(name..name.saturating_add(len)).is_ok_and(|it| it.ends_with(b".rs"))
    }
}

struct Walk<'a> {
    code: &'a Code,
    /// The starts of the functions and items, in the order of their first mention.
    seen: IndexSet<u64>,
    hasher: DefaultHasher,
}

impl Walk<'_> {
    /// A target is known by its number in `seen`, and by the place within it.
    fn refer_to(&mut self, target: u64) {
        let start = self.code.function_at(target).map_or(target, |function| function.start);
        (self.seen.insert_full(start).0, target - start).hash(&mut self.hasher);
    }

    fn add_function(&mut self, function: &Range<u64>) {
        let mut bytes = self.code.elf.slice(function.clone()).unwrap_or_default().to_vec();
        for link in within(&self.code.links, function, |link| link.address) {
            blank(&mut bytes, link.address - function.start, 4);
            self.refer_to(link.target);
        }
        bytes.hash(&mut self.hasher);
    }

    fn add_item(&mut self, item: Range<u64>) {
        let code = self.code;
        // Code with no unwind record is the linker's, such as the stubs for calls into libraries.
        if code.holds(item.start) || code.is_location(&item) || code.is_program_handle(&item) {
            return;
        }
        // A variable that starts as zeros has no stored bytes.
        let mut bytes = code.elf.slice(item.clone()).unwrap_or_default().to_vec();
        for jump in within(&code.jumps, &item, |link| link.address) {
            blank(&mut bytes, jump.address - item.start, 4);
            self.refer_to(jump.target);
        }
        for (entry, letter) in bytes.chunks_exact_mut(4).zip(code.names_in_table(&item)) {
            entry.fill(letter);
        }
        for pointer in within(&code.pointers, &item, |pointer| pointer.address) {
            blank(&mut bytes, pointer.address - item.start, 8);
            match pointer.target() {
                Some(target) => self.refer_to(target),
                None => code.elf.symbol_name(pointer.symbol).hash(&mut self.hasher),
            }
        }
        // The padding before the next item depends on that item.
        let len = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        bytes[..len].hash(&mut self.hasher);
    }
}

fn blank(bytes: &mut [u8], start: u64, len: usize) {
    bytes.iter_mut().skip(start as usize).take(len).for_each(|byte| *byte = 0);
}
