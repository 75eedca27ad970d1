//! The start of a GGUF file: its settings, and the list of its tensors.
//!
//! Each count and length is compared with the bytes that are left before it is used.

use std::fs::File;
use std::io::{BufReader, Read};

use indexmap::IndexMap;

use super::blocks::Encoding;
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::array::product;
use crate::tensor::files::contents::io_error;

pub(super) const MAGIC: [u8; 4] = *b"GGUF";
/// The largest vocabularies take a tenth of this.
const MOST_HEADER_BYTES: u64 = 128 << 20;
const LONGEST_NAME: u64 = u16::MAX as u64;
const MOST_DIMS: u32 = 8;
const DEEPEST_LIST: usize = 8;
/// The least that a setting takes, and the description of a tensor.
const SETTING_BYTES: u64 = 13;
const TENSOR_BYTES: u64 = 24;

pub(super) struct Header {
    pub(super) tensors: IndexMap<String, StoredTensor>,
    pub(super) data_start: u64,
    /// Of how many files the model consists.
    pub(super) parts: u64,
}

pub(crate) struct StoredTensor {
    /// Outermost first, which is the reverse of the file's order.
    pub(crate) shape: Vec<usize>,
    /// An error if the file is newer than this reader.
    pub(super) encoding: Result<Encoding>,
    pub(super) offset: u64,
    pub(crate) bytes: u64,
}

impl StoredTensor {
    /// Such as `q4_0` or `f16`.
    pub(crate) fn type_name(&self) -> Result<&'static str> {
        self.encoding.clone().map(Encoding::name)
    }
}

struct HeaderReader<'a> {
    file: BufReader<&'a File>,
    at: u64,
    file_bytes: u64,
}

impl Header {
    pub(super) fn read(file: &File) -> Result<Self> {
        let file_bytes = file.metadata().map_err(io_error)?.len();
        let mut reader = HeaderReader { file: BufReader::new(file), at: 0, file_bytes };
        reader.start()?;
        let [tensor_count, setting_count] = [reader.number(8)?, reader.number(8)?];
        reader
            .expect(tensor_count, TENSOR_BYTES)
            .context(format_args!("{tensor_count} tensors"))?;
        reader
            .expect(setting_count, SETTING_BYTES)
            .context(format_args!("{setting_count} settings"))?;
        let (mut alignment, mut parts) = (32, 1);
        for number in 1..=setting_count {
            let key = reader.name().context(format_args!("setting {number}"))?;
            let value = reader.number(4).and_then(|kind| reader.value(kind, 0));
            match (&key[..], value.context(format_args!("the setting `{key}`"))?) {
                ("general.alignment", Some(bytes)) => alignment = bytes,
                ("split.count", Some(count)) => parts = count,
                _ => {}
            }
        }
        ensure!(alignment.is_power_of_two(), "its alignment {alignment} is no power of two");
        let mut tensors = IndexMap::new();
        for number in 1..=tensor_count {
            let name = reader.name().context(format_args!("tensor {number}"))?;
            let tensor = reader.tensor().context(format_args!("the tensor `{name}`"))?;
            ensure!(!tensors.contains_key(&name), "two tensors are named `{name}`");
            ensure!(
                tensor.offset % alignment == 0,
                "the tensor `{name}` is not aligned to {alignment} bytes"
            );
            tensors.insert(name, tensor);
        }
        let data_start = reader.at.next_multiple_of(alignment);
        for (name, StoredTensor { offset, bytes, .. }) in &tensors {
            let end = data_start.saturating_add(*offset).saturating_add(*bytes);
            ensure!(
                end <= file_bytes,
                "the file is truncated: it has {file_bytes} bytes, and the tensor `{name}` ends at {end}"
            );
        }
        Ok(Self { tensors, data_start, parts })
    }
}

impl HeaderReader<'_> {
    /// Fails unless the header has room for so many items.
    fn expect(&self, count: u64, each: u64) -> Result<u64> {
        let (bytes, file_bytes) = (count.saturating_mul(each), self.file_bytes);
        let end = self.at.saturating_add(bytes);
        ensure!(
            end <= file_bytes,
            "the file is truncated or damaged: it has {file_bytes} bytes, and its header claims more"
        );
        ensure!(
            end <= MOST_HEADER_BYTES,
            "its header claims more than the limit of {MOST_HEADER_BYTES} bytes"
        );
        Ok(bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.at += self.expect(1, bytes.len() as u64)?;
        self.file.read_exact(bytes).map_err(io_error)
    }

    fn skip(&mut self, count: u64, each: u64) -> Result<()> {
        let bytes = self.expect(count, each)?;
        self.at += bytes;
        self.file.seek_relative(bytes as i64).map_err(io_error)
    }

    fn number(&mut self, size: u64) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..size as usize]).map(|()| u64::from_le_bytes(bytes))
    }

    fn start(&mut self) -> Result<()> {
        let mut magic = [0; 4];
        self.fill(&mut magic)?;
        ensure!(&magic != b"vers", "this is a Git LFS pointer; run `git lfs pull`");
        ensure!(magic == MAGIC, "not a GGUF file: it starts with `{}`", magic.escape_ascii());
        match self.number(4)? as u32 {
            2 | 3 => Ok(()),
            version if matches!(version.swap_bytes(), 2 | 3) => {
                bail!("big-endian GGUF is not supported")
            }
            version => bail!("version {version} of GGUF is not supported"),
        }
    }

    fn name(&mut self) -> Result<String> {
        let len = self.number(8)?;
        ensure!(
            (1..=LONGEST_NAME).contains(&len),
            "the file is damaged: a name claims {len} bytes"
        );
        let mut bytes = vec![0; self.expect(len, 1)? as usize];
        self.fill(&mut bytes)?;
        String::from_utf8(bytes).context("the file is damaged: a name")
    }

    /// Passes over a setting's value, and gives its bits if it is a number.
    fn value(&mut self, kind: u64, depth: usize) -> Result<Option<u64>> {
        const TEXT: u64 = 8;
        const LIST: u64 = 9;
        let size_of = |kind: u64| match kind {
            0 | 1 | 7 => Some(1),
            2 | 3 => Some(2),
            4..=6 => Some(4),
            10..=12 => Some(8),
            _ => None,
        };
        match (kind, size_of(kind)) {
            (_, Some(size)) => return self.number(size).map(Some),
            (TEXT, _) => self.number(8).and_then(|len| self.skip(len, 1))?,
            (LIST, _) if depth < DEEPEST_LIST => {
                let [kind, count] = [self.number(4)?, self.number(8)?];
                if let Some(size) = size_of(kind) {
                    return self.skip(count, size).map(|()| None);
                }
                self.expect(count, 8)?;
                (0..count).try_for_each(|_| self.value(kind, depth + 1).map(drop))?;
            }
            (LIST, _) => bail!("its lists are nested over {DEEPEST_LIST} deep"),
            _ => bail!("the file is damaged: GGUF has no values of type {kind}"),
        }
        Ok(None)
    }

    fn tensor(&mut self) -> Result<StoredTensor> {
        let rank = self.number(4)?;
        ensure!(rank <= MOST_DIMS.into(), "the file is damaged: it claims {rank} dimensions");
        let mut shape: Vec<usize> =
            (0..rank).map(|_| self.number(8).map(|it| it as usize)).collect::<Result<_>>()?;
        shape.reverse();
        let [code, offset] = [self.number(4)?, self.number(8)?];
        let encoding = Encoding::of(code as u32)
            .ok_or_else(|| invalid!("its type has the unknown number {code}"));
        let bytes = match encoding {
            Ok(Encoding::Plain(dtype)) => product(&shape).saturating_mul(dtype.size() as u128),
            Ok(Encoding::Blocks(blocks)) => {
                let is_whole = shape.last().is_some_and(|cols| cols % blocks.values == 0);
                ensure!(is_whole, "the rows of {shape:?} are not whole blocks of {}", blocks.name);
                (product(&shape) / blocks.values as u128).saturating_mul(blocks.bytes as u128)
            }
            Err(_) => 0,
        };
        Ok(StoredTensor { shape, encoding, offset, bytes: bytes.try_into().unwrap_or(u64::MAX) })
    }
}
