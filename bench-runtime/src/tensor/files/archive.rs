//! Zip archives of `.npy` files, as `numpy.savez` writes them.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};

use flate2::read::DeflateDecoder;
use opbench_kernels::DType;
use rawzip::{
    CompressionMethod, FileReader, ZipArchive, ZipArchiveEntryWayfinder, ZipArchiveWriter,
};

use super::contents::{Contents, MAX_DEFLATE_RATIO, io_error};
use super::members::Members;
use super::{convert, npy};
use crate::base::{Context, Error, Result, bail, invalid};
use crate::tensor::array::Array;

pub(super) struct Archive {
    zip: ZipArchive<FileReader>,
    members: Vec<ZipEntry>,
}

struct ZipEntry {
    /// Without `.npy`.
    name: String,
    method: CompressionMethod,
    place: ZipArchiveEntryWayfinder,
}

impl Archive {
    pub(super) fn open(file: File) -> Result<Self> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let zip = ZipArchive::from_file(file, &mut buffer).context("not a zip archive")?;
        let mut members = Vec::new();
        let mut entries = zip.entries(&mut buffer);
        while let Some(entry) = entries.next_entry().context("the zip archive is broken")? {
            let path = entry.file_path();
            let name = String::from_utf8_lossy(path.as_ref()).trim_end_matches(".npy").to_owned();
            let method = entry.compression_method();
            members.push(ZipEntry { name, method, place: entry.wayfinder() });
        }
        Ok(Self { zip, members })
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.members.iter().map(|member| member.name.as_str()).collect()
    }

    pub(super) fn members(&self) -> Members {
        Members::new(self.members.iter().map(|member| member.name.clone()).collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names().contains(&name)
    }

    /// An array as the `wanted` type, or else as its own.
    pub(super) fn values(&self, name: &str, wanted: Option<DType>) -> Result<Array> {
        self.read(name, &|contents| npy::read_values(contents, wanted))
    }

    pub(super) fn indices(&self, name: &str, index: DType) -> Result<Array> {
        self.read(name, &|contents| convert::indices(npy::read(contents, None)?, index))
    }

    pub(super) fn sizes(&self, name: &str) -> Result<Vec<usize>> {
        let sizes = self.indices(name, DType::U64)?;
        Ok((0..sizes.len()).map(|at| sizes.index(at)).collect())
    }

    pub(super) fn word(&self, name: &str) -> Result<String> {
        self.read(name, &npy::read_word)
    }

    fn read<T>(&self, name: &str, parse: &dyn Fn(Contents) -> Result<T>) -> Result<T> {
        let Some(member) = self.members.iter().find(|member| member.name == name) else {
            bail!("no array is named `{name}`; there are {:?}", self.names())
        };
        let read = || {
            let (reader, max_bytes) = self.unpack(member)?;
            let reader = &mut BufReader::new(reader);
            let value = parse(Contents { reader, max_bytes, notes: &mut Vec::new() })?;
            // The checksum is compared at the end.
            io::copy(reader, &mut io::sink()).map_err(io_error)?;
            Ok::<_, Error>(value)
        };
        read().context(format_args!("array `{name}`"))
    }

    /// A member's contents, and a bound on their size.
    fn unpack(&self, member: &ZipEntry) -> Result<(Box<dyn Read + '_>, u64)> {
        let entry = self.zip.get_entry(member.place).context("the zip archive is broken")?;
        let (reader, ratio): (Box<dyn Read>, _) = match member.method {
            CompressionMethod::STORE => (Box::new(entry.reader()), 1),
            CompressionMethod::DEFLATE => {
                (Box::new(DeflateDecoder::new(entry.reader())), MAX_DEFLATE_RATIO)
            }
            other => bail!("the compression method {other} is not supported"),
        };
        let packed = member.place.compressed_size_hint().min(self.zip.end_offset());
        let max_bytes = packed.saturating_mul(ratio).min(member.place.uncompressed_size_hint());
        Ok((Box::new(entry.verifying_reader(reader)), max_bytes))
    }
}

/// Writes an archive without compression, which would only slow down a hand-over to a peer.
pub(super) struct ArchiveWriter<'a>(ZipArchiveWriter<&'a mut dyn Write>);

impl<'a> ArchiveWriter<'a> {
    pub(super) fn new(out: &'a mut dyn Write) -> Self {
        Self(ZipArchiveWriter::new(out))
    }

    pub(super) fn values(&mut self, name: &str, array: &Array) -> Result<()> {
        self.add(name, &|out| npy::write_array(out, array))
    }

    /// Writes unsigned indices as `signed`, which is `I32` only if they all fit.
    pub(super) fn indices(&mut self, name: &str, array: &Array, signed: DType) -> Result<()> {
        if (array.dtype, signed) == (DType::U32, DType::I32) {
            return self.add(name, &|out| npy::write(out, signed, &array.shape, &array.bytes));
        }
        let unsigned = if signed == DType::I32 { DType::U32 } else { DType::U64 };
        let mut converted = Array::zeros(unsigned, &array.shape)?;
        for at in 0..array.len() {
            // Only padding can be larger, and it stays out of bounds.
            convert::set_index(&mut converted, at, array.index(at).min(isize::MAX as usize));
        }
        self.add(name, &|out| npy::write(out, signed, &array.shape, &converted.bytes))
    }

    pub(super) fn sizes(&mut self, name: &str, sizes: &[usize]) -> Result<()> {
        let sizes = convert::values(Array::new(&[sizes.len()], sizes), Some(DType::I64));
        self.values(name, &sizes.context(name)?)
    }

    pub(super) fn word(&mut self, name: &str, word: &str) -> Result<()> {
        self.add(name, &|out| npy::write_word(out, word))
    }

    pub(super) fn finish(self) -> Result<()> {
        self.0.finish().map(drop).map_err(zip_error)
    }

    fn add(&mut self, name: &str, write: &dyn Fn(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let name = format!("{name}.npy");
        let (mut entry, config) = self.0.new_file(name.as_str()).start().map_err(zip_error)?;
        let mut contents = config.wrap(&mut entry);
        write(&mut contents).map_err(io_error)?;
        let (_, descriptor) = contents.finish().map_err(zip_error)?;
        entry.finish(descriptor).map(drop).map_err(zip_error)
    }
}

fn zip_error(error: rawzip::Error) -> Error {
    invalid!("{error}")
}
