//! A program's functions, and every place where its code and its data refer to each other.

use std::ops::Range;

use super::elf::{Elf, Relocation, Section, Segment};
use super::x86::decode;
use crate::base::{Result, bail, ensure, invalid};

/// The version and the encodings of an index of unwind records whose entries are pairs of 32-bit distances.
const UNWIND_INDEX_FORMAT: [u8; 4] = [1, 0x1b, 0x03, 0x3b];

const CPUID: [u8; 2] = [0x0f, 0xa2];

/// Four bytes that hold the distance to an address.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) address: u64,
    pub(super) target: u64,
}

/// Each list is in the order of its addresses.
pub(crate) struct Code {
    pub(super) elf: Elf,
    /// The one segment that holds all code.
    pub(super) segment: Segment,
    pub(super) functions: Vec<Range<u64>>,
    /// Those in instructions.
    pub(super) links: Vec<Link>,
    /// The entries of the tables through which a `match` jumps.
    pub(super) jumps: Vec<Link>,
    /// Those from unwind records and their index to the functions.
    pub(super) unwind_links: Vec<Link>,
    pub(super) pointers: Vec<Relocation>,
    /// The addresses outside the code that anything refers to. Each is taken for the start of an item.
    pub(super) items: Vec<u64>,
    /// The addresses of its `cpuid` instructions.
    pub(super) feature_tests: Vec<u64>,
}

impl Code {
    /// An error says why this program's code is not understood.
    pub(crate) fn read(file: Vec<u8>) -> Result<Self> {
        let elf = Elf::parse(file)?;
        let segment = code_segment(&elf)?;
        let is_packed = elf.sections.iter().any(|it| it.kind == Section::PACKED_RELOCATIONS);
        ensure!(!is_packed, "its relocations are packed");
        let relocations = elf.entries::<Relocation>(Section::RELOCATIONS)?;
        let mut pointers = Vec::from_iter(relocations.into_iter().map(|(_, it)| it));
        pointers.sort_unstable_by_key(|pointer| pointer.address);
        let is_in_code = |pointer: &Relocation| segment.addresses().contains(&pointer.address);
        ensure!(!pointers.iter().any(is_in_code), "its code holds absolute addresses");
        let [links, jumps, unwind_links] = [Vec::new(), Vec::new(), Vec::new()];
        let (functions, items, feature_tests) = Default::default();
        let mut code = Self {
            elf,
            segment,
            functions,
            links,
            jumps,
            unwind_links,
            pointers,
            items,
            feature_tests,
        };
        code.find_functions()?;
        let instructions = code.find_links()?;
        code.find_items();
        code.find_jumps(&instructions);
        Ok(code)
    }

    pub(super) fn holds(&self, address: u64) -> bool {
        self.segment.addresses().contains(&address)
    }

    /// An item lasts until the next one starts, or its section ends.
    pub(super) fn item_at(&self, address: u64) -> Range<u64> {
        let next = self.items.get(self.items.partition_point(|&start| start <= address));
        let end = self.elf.section_at(address).map_or(address, |section| section.addresses().end);
        address..next.map_or(end, |&next| next.min(end))
    }

    /// The unwind records give each function's extent, also in a program that has no symbols.
    fn find_functions(&mut self) -> Result<()> {
        let elf = &self.elf;
        let index = elf.segments.iter().find(|segment| segment.kind == Segment::UNWIND_INDEX);
        let index = index.ok_or_else(|| invalid!("it has no unwind records"))?.address;
        let unusual = "its unwind records have an unusual form";
        ensure!(elf.read::<[u8; 4]>(index)? == UNWIND_INDEX_FORMAT, "{unusual}");
        for entry in (index + 12..).step_by(8).take(elf.read::<u32>(index + 8)? as usize) {
            let (start, record) = (elf.follow(entry, index)?, elf.follow(entry + 4, index)?);
            ensure!(elf.follow(record + 8, record + 8)? == start, "{unusual}");
            self.functions.push(start..start + u64::from(elf.read::<u32>(record + 12)?));
            self.unwind_links
                .extend([entry, record + 8].map(|address| Link { address, target: start }));
        }
        Ok(())
    }

    /// Decodes all code. Data among it would show as an instruction that is unknown, that runs into the
    /// next function, or that refers to nothing.
    fn find_links(&mut self) -> Result<Instructions> {
        let Self { elf, segment, functions, links, feature_tests, .. } = self;
        let mut found =
            Instructions { is_start: vec![false; segment.size as usize + 1], jumps: Vec::new() };
        let program_end = elf.segments.iter().map(|it| it.addresses().end).max().unwrap_or(0);
        for section in elf.sections.iter().filter(|section| section.is_code()) {
            let starts = functions.iter().map(|function| function.start);
            let ends = starts.filter(|start| section.addresses().contains(start));
            let mut address = section.address;
            for end in ends.chain([section.addresses().end]) {
                let mut bytes = elf.slice(address..end)?;
                while !bytes.is_empty() {
                    let unknown =
                        || invalid!("it has data or an unknown instruction at {address:#x}");
                    let instruction = decode(bytes).ok_or_else(unknown)?;
                    let next = address + instruction.len as u64;
                    if let Some(at) = instruction.distance_at {
                        let address = address + at as u64;
                        let target =
                            Some(elf.follow(address, next)?).filter(|&it| it <= program_end);
                        links.push(Link { address, target: target.ok_or_else(unknown)? });
                    }
                    found.is_start[(address - segment.address) as usize] = true;
                    feature_tests.extend((bytes[..instruction.len] == CPUID).then_some(address));
                    found.jumps.extend(instruction.jumps_by_register.then_some(address));
                    (address, bytes) = (next, &bytes[instruction.len..]);
                }
            }
        }
        Ok(found)
    }

    fn find_items(&mut self) {
        let targets = self.links.iter().map(|link| link.target);
        let targets = targets.chain(self.pointers.iter().filter_map(Relocation::target));
        self.items = targets.filter(|&target| !self.holds(target)).collect();
        self.items.sort_unstable();
        self.items.dedup();
    }

    /// No relocation marks a table of jumps. It is known as an item of a function that jumps by a register,
    /// whose entries are the distances from its start to instructions, at least one in that function.
    fn find_jumps(&mut self, instructions: &Instructions) {
        let is_instruction = |link: &Link| {
            let at = link.target.wrapping_sub(self.segment.address) as usize;
            instructions.is_start.get(at).is_some_and(|&is_start| is_start)
        };
        let mut jumps = Vec::new();
        for function in &self.functions {
            if within(&instructions.jumps, function, |&address| address).is_empty() {
                continue;
            }
            let links = within(&self.links, function, |link| link.address);
            for table in links.iter().map(|link| link.target).filter(|&it| !self.holds(it)) {
                let entry =
                    |address| Some(Link { address, target: self.elf.follow(address, table).ok()? });
                let entries = self.item_at(table).step_by(4).map_while(entry);
                let entries = Vec::from_iter(entries.take_while(is_instruction));
                if entries.iter().any(|entry| function.contains(&entry.target)) {
                    jumps.extend(entries);
                }
            }
        }
        jumps.sort_unstable_by_key(|link| link.address);
        jumps.dedup_by_key(|link| link.address);
        self.jumps = jumps;
    }
}

struct Instructions {
    /// For each byte of the code.
    is_start: Vec<bool>,
    /// The addresses of those that jump by a register.
    jumps: Vec<u64>,
}

fn code_segment(elf: &Elf) -> Result<Segment> {
    let [segment] = Vec::from_iter(elf.segments.iter().filter(|it| it.is_code()))[..] else {
        bail!("its code is not in one segment")
    };
    let is_inside = |section: &Section| segment.addresses().contains(&section.address);
    let is_pure = elf.sections.iter().all(|section| section.is_code() == is_inside(section));
    ensure!(is_pure && segment.offset > 0, "its code shares a segment with data");
    ensure!(elf.sections.iter().any(is_inside), "it has no table of sections");
    Ok(*segment)
}

/// The part of a sorted list that lies at these addresses.
pub(super) fn within<'a, T>(
    list: &'a [T],
    addresses: &Range<u64>,
    address: fn(&T) -> u64,
) -> &'a [T] {
    let [start, end] = [addresses.start, addresses.end]
        .map(|bound| list.partition_point(|it| address(it) < bound));
    &list[start..end]
}
