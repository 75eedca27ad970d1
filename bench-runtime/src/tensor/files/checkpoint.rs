//! Checkpoints in the safetensors format: one file, or shards with an index.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Component, Path};

use opbench_kernels::DType;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::Deserialize;

use super::contents::{io_error, open};
use super::convert;
use super::members::Members;
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::array::Array;

/// A file starts with the length of its header, in this many bytes.
const LENGTH_BYTES: u64 = 8;
/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// A safetensors file of which only the header has been read.
pub(super) struct Checkpoint {
    file: File,
    header: Metadata,
    data_start: u64,
}

impl Checkpoint {
    /// Whether a file starts with a possible header length and then a JSON object.
    pub(super) fn is_at(path: &Path) -> bool {
        let mut start = [0; LENGTH_BYTES as usize + 1];
        let is_read = open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok());
        is_read && matches!(start, [.., 0, 0, 0, 0, b'{'])
    }

    /// The crate's own reader wants the whole file in memory, so the crate is given only the header.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut file = open(path)?;
        let file_bytes = file.metadata().map_err(io_error)?.len();
        ensure!(file_bytes >= LENGTH_BYTES, "the file is truncated: it has {file_bytes} bytes");
        let mut length = [0; LENGTH_BYTES as usize];
        file.read_exact(&mut length).map_err(io_error)?;
        ensure!(&length != b"version ", "this is a Git LFS pointer; run `git lfs pull`");
        let header_bytes = u64::from_le_bytes(length);
        ensure!(
            header_bytes <= MAX_HEADER_BYTES,
            "not a safetensors file: its header claims {header_bytes} bytes, and the limit is {MAX_HEADER_BYTES}"
        );
        let data_start = LENGTH_BYTES + header_bytes;
        ensure!(
            data_start <= file_bytes,
            "the file is truncated: it has {file_bytes} bytes, and its header alone needs {data_start}"
        );

        let mut text = vec![0; header_bytes as usize];
        file.read_exact(&mut text).map_err(io_error)?;
        let header: Metadata = serde_json::from_slice(&text).context("invalid header")?;
        let described = data_start.saturating_add(header.data_len() as u64);
        let fault = if file_bytes < described { "truncated" } else { "too long" };
        ensure!(
            file_bytes == described,
            "the file is {fault}: it has {file_bytes} bytes, and its header describes {described}"
        );
        Ok(Self { file, header, data_start })
    }

    pub(super) fn members(&self) -> Members {
        Members::new(self.header.offset_keys())
    }

    pub(super) fn read(self, asked: Option<&str>) -> Result<Array> {
        self.tensor(self.members().choose(asked)?)
    }

    fn tensor(&self, name: &str) -> Result<Array> {
        let info = self.header.info(name).ok_or_else(|| invalid!("it has no tensor `{name}`"))?;
        let Some(dtype) = element_type(info.dtype) else {
            bail!("`{name}` has the type {}, which is not supported", info.dtype);
        };
        // The crate has checked that the offsets span as many bytes as the type and shape need.
        let mut array = convert::zeros(dtype, &info.shape)?;
        let mut file = &self.file;
        file.seek(SeekFrom::Start(self.data_start + info.data_offsets.0 as u64))
            .and_then(|_| file.read_exact(&mut array.bytes))
            .context(format_args!("cannot read `{name}`"))?;
        convert::make_native(&mut array, cfg!(target_endian = "big"));
        Ok(array)
    }
}

fn element_type(stored: Dtype) -> Option<DType> {
    Some(match stored {
        Dtype::BOOL => DType::Bool,
        Dtype::U8 => DType::U8,
        Dtype::U16 => DType::U16,
        Dtype::U32 => DType::U32,
        Dtype::U64 => DType::U64,
        Dtype::I8 => DType::I8,
        Dtype::I16 => DType::I16,
        Dtype::I32 => DType::I32,
        Dtype::I64 => DType::I64,
        Dtype::F8_E4M3 => DType::F8E4M3,
        Dtype::F8_E5M2 => DType::F8E5M2,
        Dtype::F16 => DType::F16,
        Dtype::BF16 => DType::Bf16,
        Dtype::F32 => DType::F32,
        Dtype::F64 => DType::F64,
        Dtype::C64 => DType::C64,
        _ => return None,
    })
}

/// `model.safetensors.index.json`.
#[derive(Deserialize)]
pub(super) struct ShardIndex {
    /// The shard of each tensor, relative to the index.
    weight_map: BTreeMap<String, String>,
}

impl ShardIndex {
    pub(super) fn open(path: &Path) -> Result<Self> {
        serde_json::from_reader(BufReader::new(open(path)?)).context("not an index of shards")
    }

    pub(super) fn members(&self) -> Members {
        Members::new(self.weight_map.keys().cloned().collect())
    }

    /// Opens only the shard that holds the tensor, so the others need not be downloaded.
    pub(super) fn read(path: &Path, asked: Option<&str>) -> Result<Array> {
        let index = Self::open(path)?;
        let members = index.members();
        let name = members.choose(asked)?;
        let shard = &index.weight_map[name];
        let is_inside = Path::new(shard)
            .components()
            .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
        ensure!(is_inside, "the shard `{shard}` is outside the folder of the index");
        // Links stay unresolved: in Hugging Face's cache, the shards are beside the link to the index.
        Checkpoint::open(&path.with_file_name(shard))
            .and_then(|checkpoint| checkpoint.tensor(name))
            .context(format_args!("the shard `{shard}`"))
    }
}
