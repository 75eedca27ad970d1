//! The tables of an ELF file for x86-64. Addresses are those of the file, before it is loaded.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, pod_read_unaligned};

use crate::base::{Result, ensure, invalid};

/// The start of a 64-bit, little-endian file.
const MAGIC: &[u8] = b"\x7fELF\x02\x01";
const POSITION_INDEPENDENT: u16 = 3;
const X86_64: u16 = 62;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct FileHeader {
    identity: [u8; 16],
    kind: u16,
    machine: u16,
    version: u32,
    pub(super) entry: u64,
    pub(super) segments_offset: u64,
    pub(super) sections_offset: u64,
    flags: u32,
    sizes: [u16; 2],
    segment_count: u16,
    section_size: u16,
    pub(super) section_count: u16,
    pub(super) names_section: u16,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Segment {
    pub(super) kind: u32,
    flags: u32,
    pub(super) offset: u64,
    pub(super) address: u64,
    pub(super) physical_address: u64,
    pub(super) stored_size: u64,
    pub(super) size: u64,
    pub(super) alignment: u64,
}

impl Segment {
    pub(super) const LOADED: u32 = 1;
    pub(super) const UNWIND_INDEX: u32 = 0x6474_e550;

    pub(super) fn is_code(&self) -> bool {
        self.kind == Self::LOADED && self.flags & 1 != 0
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Section {
    name: u32,
    pub(super) kind: u32,
    flags: u64,
    pub(super) address: u64,
    offset: u64,
    size: u64,
    /// The section that it depends on: symbols for relocations, and names for symbols.
    link: u32,
    info: u32,
    alignment: u64,
    entry_size: u64,
}

impl Section {
    pub(super) const RELOCATIONS: u32 = 4;
    pub(super) const DYNAMIC: u32 = 6;
    pub(super) const ZEROS: u32 = 8;
    pub(super) const SYMBOLS: u32 = 11;
    pub(super) const PACKED_RELOCATIONS: u32 = 19;

    pub(super) fn is_code(&self) -> bool {
        self.flags & 4 != 0
    }

    /// Whether it takes room in the loaded program. The zeros of thread-local variables do not.
    fn is_loaded(&self) -> bool {
        self.flags & 2 != 0
            && self.size > 0
            && !(self.kind == Self::ZEROS && self.flags & 0x400 != 0)
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

/// A pointer that the loader fills in.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Relocation {
    pub(super) address: u64,
    kind: u32,
    pub(super) symbol: u32,
    pub(super) addend: u64,
}

impl Relocation {
    /// Where it points, if that is in this program.
    pub(super) fn target(&self) -> Option<u64> {
        const RELATIVE: u32 = 8;
        const RESOLVED_BY_A_CALL: u32 = 37;
        matches!(self.kind, RELATIVE | RESOLVED_BY_A_CALL).then_some(self.addend)
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Symbol {
    name: u32,
    info: [u16; 2],
    pub(super) address: u64,
    size: u64,
}

pub(super) struct Elf {
    /// Up to the end of what is loaded, so with no debug information.
    pub(super) bytes: Vec<u8>,
    pub(super) header: FileHeader,
    pub(super) segments: Vec<Segment>,
    /// Those that are loaded, by address.
    pub(super) sections: Vec<Section>,
    /// Where the names of the symbols start.
    names_offset: usize,
}

impl Elf {
    pub(super) fn parse(mut bytes: Vec<u8>) -> Result<Self> {
        let header =
            bytes.starts_with(MAGIC).then(|| read_at::<FileHeader>(&bytes, 0)).transpose()?;
        let header = header.filter(|header| header.machine == X86_64);
        let header = header.ok_or_else(|| invalid!("it is not a Linux program for x86-64"))?;
        ensure!(header.kind == POSITION_INDEPENDENT, "it is linked for a fixed address");
        let segments: Vec<Segment> =
            read_all(&bytes, header.segments_offset, header.segment_count)?;
        let mut sections: Vec<Section> =
            read_all(&bytes, header.sections_offset, header.section_count)?;
        let symbols = sections.iter().find(|section| section.kind == Section::SYMBOLS);
        let names = symbols.and_then(|symbols| sections.get(symbols.link as usize));
        let names_offset = names.map_or(0, |names| names.offset as usize);
        sections.retain(Section::is_loaded);
        ensure!(sections.is_sorted_by_key(|it| it.address), "its sections are out of order");
        let end = segments.iter().map(|it| it.offset.saturating_add(it.stored_size)).max();
        let end = end.filter(|&end| end <= bytes.len() as u64);
        bytes.truncate(end.ok_or_else(|| invalid!("it is cut short"))? as usize);
        bytes.shrink_to_fit();
        Ok(Self { bytes, header, segments, sections, names_offset })
    }

    pub(super) fn section_at(&self, address: u64) -> Option<&Section> {
        let before = self.sections.partition_point(|section| section.address <= address);
        self.sections[..before].last().filter(|section| section.addresses().contains(&address))
    }

    /// Where the byte at this address is in the file.
    pub(super) fn offset_of(&self, address: u64) -> Result<usize> {
        let section = self.section_at(address).filter(|section| section.kind != Section::ZEROS);
        let section = section.ok_or_else(|| invalid!("nothing is stored for {address:#x}"))?;
        Ok((section.offset + (address - section.address)) as usize)
    }

    pub(super) fn slice(&self, addresses: Range<u64>) -> Result<&[u8]> {
        let rest = self.bytes.get(self.offset_of(addresses.start)?..).unwrap_or_default();
        let bytes = rest.get(..addresses.end.wrapping_sub(addresses.start) as usize);
        bytes.ok_or_else(|| invalid!("it is cut short"))
    }

    pub(super) fn read<T: Pod>(&self, address: u64) -> Result<T> {
        read_at(&self.bytes, self.offset_of(address)?)
    }

    /// The address that the four bytes at `address` give, as a distance from `origin`.
    pub(super) fn follow(&self, address: u64, origin: u64) -> Result<u64> {
        Ok(origin.wrapping_add_signed(self.read::<i32>(address)?.into()))
    }

    /// The entries of all sections of one kind, each with its address.
    pub(super) fn entries<T: Pod>(&self, kind: u32) -> Result<Vec<(u64, T)>> {
        let tables = self.sections.iter().filter(|section| section.kind == kind);
        let addresses = tables.flat_map(|table| table.addresses().step_by(size_of::<T>()));
        addresses.map(|address| Ok((address, self.read(address)?))).collect()
    }

    pub(super) fn symbol_name(&self, index: u32) -> Option<&[u8]> {
        let table = self.sections.iter().find(|section| section.kind == Section::SYMBOLS)?;
        let address = table.address + u64::from(index) * size_of::<Symbol>() as u64;
        let start = self.names_offset + self.read::<Symbol>(address).ok()?.name as usize;
        self.bytes.get(start..)?.split(|&byte| byte == 0).next()
    }
}

fn read_at<T: Pod>(bytes: &[u8], offset: usize) -> Result<T> {
    let bytes = bytes.get(offset..).and_then(|rest| rest.get(..size_of::<T>()));
    bytes.map(pod_read_unaligned).ok_or_else(|| invalid!("it is cut short"))
}

fn read_all<T: Pod>(bytes: &[u8], offset: u64, count: u16) -> Result<Vec<T>> {
    let offset_of = |at: usize| (offset as usize).saturating_add(at * size_of::<T>());
    (0..count.into()).map(|at| read_at(bytes, offset_of(at))).collect()
}
