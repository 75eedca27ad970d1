//! Making a copy of a program whose code lies elsewhere, as another link could have placed it.
//!
//! All code moves by one distance, to behind the data. Nothing is left at its old address, so a reference
//! that was missed ends in a crash, and not in a wrong time.

use std::mem::offset_of;
use std::ops::Range;

use bytemuck::{Pod, bytes_of, cast_slice, pod_read_unaligned};

use super::code::Code;
use super::elf::{FileHeader, Relocation, Section, Segment, Symbol};
use crate::base::{Result, ensure};

const PAGE: u64 = 4096;
const ROOM: u64 = 2 * PAGE;
/// The entries of the dynamic section that hold the address of a function: `DT_INIT` and `DT_FINI`.
const FUNCTION_TAGS: [u64; 2] = [12, 13];

impl Code {
    /// The file of a program whose code lies `shift` bytes further on, counted within a page.
    pub(super) fn moved(&self, shift: u64) -> Result<Vec<u8>> {
        let Self { elf, segment, .. } = self;
        let end = elf.segments.iter().map(|segment| segment.addresses().end).max().unwrap_or(0);
        ensure!(end < 1 << 29, "it is too large");
        let distance = end.next_multiple_of(PAGE) + PAGE - segment.address / PAGE * PAGE + shift;
        let mut file = Vec::with_capacity(elf.bytes.len() + ROOM as usize);
        file.extend_from_slice(&elf.bytes);
        self.adjust_links(&mut file, distance as i32)?;
        self.adjust_pointers(&mut file, distance)?;

        // In the file, the code stays about where it is, with room around it to start anywhere in a page.
        let stored = segment.offset..segment.offset + segment.stored_size;
        let with_room = |offset: u64| if offset >= stored.end { offset + ROOM } else { offset };
        let address = segment.address + distance;
        let offset = stored.start.next_multiple_of(PAGE) + address % PAGE;
        let before = offset - stored.start;
        for (at, len) in [(stored.end, ROOM - before), (stored.start, before)] {
            file.splice(at as usize..at as usize, vec![0; len as usize]);
        }
        let mut moved = *segment;
        (moved.offset, moved.address, moved.physical_address) = (offset, address, address);
        moved.alignment = PAGE;

        // Loaded segments must be listed in the order of their addresses.
        let mut segments = Vec::from_iter(elf.segments.iter().copied().filter(|it| !it.is_code()));
        segments.iter_mut().for_each(|it| it.offset = with_room(it.offset));
        let last = segments.iter().rposition(|segment| segment.kind == Segment::LOADED);
        segments.insert(last.map_or(0, |last| last + 1), moved);
        let segments_offset = with_room(elf.header.segments_offset);
        put(&mut file, segments_offset as usize, cast_slice(&segments));
        update(&mut file, 0, |header: &mut FileHeader| {
            header.entry += distance;
            header.segments_offset = segments_offset;
            (header.sections_offset, header.section_count, header.names_section) = (0, 0, 0);
        });
        Ok(file)
    }

    /// Adjusts the distances that have one end in the code.
    fn adjust_links(&self, file: &mut [u8], distance: i32) -> Result<()> {
        let outward = self.links.iter().filter(|link| !self.holds(link.target));
        let inward = self.jumps.iter().chain(&self.unwind_links);
        for (link, change) in
            outward.map(|it| (it, -distance)).chain(inward.map(|it| (it, distance)))
        {
            update(file, self.elf.offset_of(link.address)?, |value: &mut i32| *value += change);
        }
        Ok(())
    }

    /// Adjusts the addresses of code that the loader reads.
    fn adjust_pointers(&self, file: &mut [u8], distance: u64) -> Result<()> {
        let elf = &self.elf;
        let mut fields = Vec::new();
        for (address, relocation) in elf.entries::<Relocation>(Section::RELOCATIONS)? {
            fields.push(match relocation.target() {
                Some(_) => address + offset_of!(Relocation, addend) as u64,
                // Until a library's function is first called, its slot may point into our code.
                None => relocation.address,
            });
        }
        let symbols = elf.entries::<Symbol>(Section::SYMBOLS)?;
        fields.extend(symbols.iter().map(|(at, _)| at + offset_of!(Symbol, address) as u64));
        let dynamic = elf.entries::<[u64; 2]>(Section::DYNAMIC)?;
        let functions = dynamic.iter().filter(|(_, [tag, _])| FUNCTION_TAGS.contains(tag));
        fields.extend(functions.map(|(address, _)| address + 8));
        for field in fields.into_iter().filter(|&it| elf.read(it).is_ok_and(|it| self.holds(it))) {
            update(file, elf.offset_of(field)?, |value: &mut u64| *value += distance);
        }
        Ok(())
    }
}

/// The alignment that the compiler gave to functions or to their loops, which every link would keep.
///
/// By chance, half of the functions at a multiple of 16 bytes are at one of 32. opbench's own thousands of
/// functions are compiled with the user's flags, so a greater share than that is no chance.
pub(super) fn alignment(functions: &[Range<u64>]) -> u64 {
    let at_multiples_of = |bytes: u64| functions.iter().filter(|it| it.start % bytes == 0).count();
    let is_meant = |&bytes: &u64| 100 * at_multiples_of(bytes) > 56 * at_multiples_of(bytes / 2);
    [32, 64].into_iter().take_while(is_meant).last().unwrap_or(16)
}

fn put(file: &mut [u8], offset: usize, bytes: &[u8]) {
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

fn update<T: Pod>(file: &mut [u8], offset: usize, change: impl FnOnce(&mut T)) {
    let mut value = pod_read_unaligned(&file[offset..][..size_of::<T>()]);
    change(&mut value);
    put(file, offset, bytes_of(&value));
}

#[cfg(test)]
#[test]
fn code_keeps_the_alignment_that_it_was_compiled_for() {
    // One function in four has a loop, which raises its alignment.
    let linked = |of_loops: u64| {
        let mut end = 0_u64;
        Vec::from_iter((0..4000_u64).map(|at| {
            let start = end.next_multiple_of(if at % 4 == 0 { of_loops } else { 16 });
            end = start + 1 + at * at * 7919 % 1009;
            start..end
        }))
    };
    assert_eq!([16, 32, 64].map(|it| alignment(&linked(it))), [16, 32, 64]);
}
