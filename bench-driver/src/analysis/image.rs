//! A program's or a shared library's file: its code, its functions and its source lines. Addresses are the file's.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ffi::CString;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::gimli::{self, EndianSlice, LittleEndian, UnwindSection};
use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, ReadCache, RelocationTarget, SymbolKind,
};

type Elf = object::File<'static, &'static ReadCache<File>>;
type Lines = addr2line::Context<EndianSlice<'static, LittleEndian>>;

/// Each file is opened once in a run, and only the parts that are needed are read.
#[derive(Default)]
pub(crate) struct Images(HashMap<PathBuf, Rc<Image>>);

impl Images {
    pub(crate) fn get(&mut self, path: PathBuf) -> Rc<Image> {
        self.0.entry(path).or_insert_with_key(|path| Rc::new(Image::open(path))).clone()
    }
}

pub(crate) struct Image {
    pub(super) path: PathBuf,
    /// `None` if it cannot be read. It then has no code and no names.
    elf: Option<&'static Elf>,
    code: Vec<(u64, &'static [u8])>,
    /// In the order of their addresses.
    symbols: Vec<(Range<u64>, object::Symbol<'static, 'static, &'static ReadCache<File>>)>,
    slots: OnceCell<HashMap<u64, Slot>>,
    lines: OnceCell<Option<Lines>>,
}

/// What the loader puts into a pointer that calls go through.
#[derive(Clone)]
pub(super) enum Slot {
    Own(u64),
    Imported(String),
}

impl Image {
    fn open(path: &Path) -> Self {
        // The tables borrow from the file, and all last until the run ends.
        let parse = |file| Elf::parse(&*Box::leak(Box::new(ReadCache::new(file)))).ok();
        let elf: Option<&'static Elf> =
            File::open(path).ok().and_then(parse).map(|it| &*Box::leak(Box::new(it)));
        let sections = elf.into_iter().flat_map(Elf::sections);
        let code = sections.filter(|it| it.kind() == object::SectionKind::Text);
        let all = elf.into_iter().flat_map(|it| it.symbols().chain(it.dynamic_symbols()));
        let functions =
            all.filter(|it| it.kind() == SymbolKind::Text && it.is_definition() && it.size() > 0);
        let mut symbols =
            Vec::from_iter(functions.map(|it| (it.address()..it.address() + it.size(), it)));
        symbols.sort_unstable_by_key(|(addresses, it)| (addresses.start, it.index().0));
        Self {
            path: path.to_owned(),
            code: code.filter_map(|it| Some((it.address(), it.data().ok()?))).collect(),
            elf,
            symbols,
            slots: OnceCell::new(),
            lines: OnceCell::new(),
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub(super) fn has_names(&self) -> bool {
        self.elf.is_some_and(|it| it.symbol_table().is_some())
    }

    /// From this address to the end of its section.
    pub(super) fn code_at(&self, address: u64) -> &'static [u8] {
        let rest = |&(start, code): &(u64, &'static [u8])| {
            code.get(address.checked_sub(start)? as usize..)
        };
        self.code.iter().filter_map(rest).find(|it| !it.is_empty()).unwrap_or_default()
    }

    /// The extent of the function, and its name if it has a symbol.
    pub(super) fn function_at(&self, address: u64) -> Option<(Range<u64>, Option<String>)> {
        let before = self.symbols.partition_point(|(addresses, _)| addresses.start <= address);
        match self.symbols[..before].last().filter(|(addresses, _)| addresses.contains(&address)) {
            Some((addresses, symbol)) => {
                let name = symbol.name().ok().map(readable);
                Some((addresses.clone(), name))
            }
            None => Some((self.unwound_extent(address)?, None)),
        }
    }

    fn unwound_extent(&self, address: u64) -> Option<Range<u64>> {
        let [index, records] =
            [".eh_frame_hdr", ".eh_frame"].map(|it| self.elf?.section_by_name(it));
        let (index, records) = (index?, records?);
        let bases = gimli::BaseAddresses::default()
            .set_eh_frame_hdr(index.address())
            .set_eh_frame(records.address());
        let index =
            gimli::EhFrameHdr::new(index.data().ok()?, LittleEndian).parse(&bases, 8).ok()?;
        let records = gimli::EhFrame::new(records.data().ok()?, LittleEndian);
        let record = index
            .table()?
            .fde_for_address(&records, &bases, address, gimli::EhFrame::cie_from_offset)
            .ok()?;
        Some(record.initial_address()..record.end_address())
    }

    pub(super) fn slots(&self) -> &HashMap<u64, Slot> {
        let slot = |(address, relocation): (u64, object::Relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return Some((address, Slot::Own(relocation.addend() as u64)));
            };
            let symbol = self.elf?.dynamic_symbol_table()?.symbol_by_index(index).ok()?;
            Some((address, Slot::Imported(symbol.name().ok()?.to_owned())))
        };
        self.slots.get_or_init(|| {
            self.elf
                .and_then(Elf::dynamic_relocations)
                .into_iter()
                .flatten()
                .filter_map(slot)
                .collect()
        })
    }

    /// The functions that it imports, by the library's file and their address in that. The C library has several
    /// nameless versions of `memcpy` and others, and chooses the same in this process as in a worker.
    pub(super) fn imports(&self) -> HashMap<(PathBuf, u64), String> {
        let locate = |name: &String| {
            let text = CString::new(&name[..]).ok()?;
            // SAFETY: the name ends in a zero, and zeros are a valid `Dl_info`. A call that succeeds sets the path.
            let (address, base, path) = unsafe {
                let (address, mut info) =
                    (libc::dlsym(libc::RTLD_DEFAULT, text.as_ptr()), std::mem::zeroed());
                (libc::dladdr(address, &mut info) != 0).then_some(())?;
                (address, info.dli_fbase, std::ffi::CStr::from_ptr(info.dli_fname))
            };
            Some((
                (path.to_str().ok()?.into(), address.addr().wrapping_sub(base.addr()) as u64),
                name.clone(),
            ))
        };
        let names = self
            .slots()
            .values()
            .filter_map(|it| if let Slot::Imported(name) = it { Some(name) } else { None });
        // Of two names for one function, such as `memcpy` and `memmove`, the first in the alphabet stays.
        crate::base::sorted(names).into_iter().rev().filter_map(locate).collect()
    }

    /// The innermost place that is not in the standard library, or else the innermost.
    pub(super) fn line_at(&self, address: u64) -> Option<String> {
        let read = || {
            let section = |id: gimli::SectionId| {
                let data = self.elf.and_then(|it| it.section_by_name(id.name())?.data().ok());
                gimli::Result::Ok(EndianSlice::new(data.unwrap_or_default(), LittleEndian))
            };
            Lines::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()
        };
        let mut frames =
            self.lines.get_or_init(read).as_ref()?.find_frames(address).skip_all_loads().ok()?;
        let places = std::iter::from_fn(|| frames.next().ok()?).filter_map(|it| it.location);
        let places =
            Vec::from_iter(places.filter_map(|it| Some((it.file?, it.line.filter(|&it| it > 0)?))));
        let is_std = |file: &str| file.starts_with("/rustc/") || file.contains("/rustlib/src/");
        let (file, line) = places.iter().find(|(file, _)| !is_std(file)).or(places.first())?;
        Some(format!("{}:{line}", shortened(file)))
    }
}

/// An intrinsic needs no path.
fn readable(symbol: &str) -> String {
    let name = addr2line::demangle_auto(symbol.into(), None);
    let intrinsic = name.strip_prefix("core::core_arch::").and_then(|it| it.rsplit("::").next());
    intrinsic.unwrap_or(&name).to_owned()
}

/// From the working folder, from the package's folder in cargo's registry, or from the standard library's.
fn shortened(file: &str) -> String {
    let in_registry = file.split_once("/registry/src/").and_then(|(_, rest)| rest.split_once('/'));
    let short = in_registry.or(file.split_once("/library/")).map(|(_, rest)| Path::new(rest));
    let here = std::env::current_dir().unwrap_or_default();
    Path::new(file)
        .strip_prefix(here)
        .ok()
        .or(short)
        .unwrap_or(Path::new(file))
        .display()
        .to_string()
}
