//! The tensors of a GGUF file.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use indexmap::IndexMap;
use opbench_kernels::DType;

use super::blocks::{BlockType, Encoding};
use super::header::{Header, MAGIC, StoredTensor};
use crate::base::{Context, Result, ensure, invalid, join};
use crate::tensor::array::Array;
use crate::tensor::files::contents::{io_error, open};
use crate::tensor::files::convert;
use crate::tensor::files::members::Members;

/// A file of which only the header has been read.
pub(crate) struct Gguf {
    file: File,
    header: Header,
}

/// A quantized tensor as its file holds it.
pub(crate) struct StoredBlocks {
    pub(crate) kind: &'static BlockType,
    /// Of its values.
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: Array,
}

impl Gguf {
    pub(crate) fn is_at(path: &Path) -> bool {
        let mut start = [0; 4];
        open(path).is_ok_and(|mut file| file.read_exact(&mut start).is_ok()) && start == MAGIC
    }

    pub(crate) fn open(path: &Path) -> Result<Self> {
        let file = open(path)?;
        Ok(Self { header: Header::read(&file)?, file })
    }

    /// Those of a whole model. If it is split, the other parts lie beside this one.
    pub(crate) fn tensors_of_model(path: &Path) -> Result<IndexMap<String, StoredTensor>> {
        let Header { tensors, parts, .. } = Self::open(path)?.header;
        if parts <= 1 {
            return Ok(tensors);
        }
        let (name, ending) = (path.to_string_lossy(), format!("-of-{parts:05}.gguf"));
        let stem = name.strip_suffix(&ending).and_then(|it| it.rsplit_once('-'));
        let (stem, _) = stem.ok_or_else(|| {
            invalid!("it is one of {parts} parts, so its name must end in `{ending}`")
        })?;
        let mut all = IndexMap::new();
        for part in (1..=parts).map(|number| format!("{stem}-{number:05}{ending}")) {
            all.extend(Self::open(Path::new(&part)).context(&part)?.header.tensors);
        }
        Ok(all)
    }

    pub(in crate::tensor::files) fn members(&self) -> Members {
        Members::new(self.header.tensors.keys().cloned().collect())
    }

    /// A quantized tensor comes as `f32`.
    pub(in crate::tensor::files) fn read(&self, asked: Option<&str>) -> Result<Array> {
        let (tensor, encoding) = self.tensor(asked)?;
        match encoding {
            Encoding::Plain(dtype) => self.array(tensor, dtype, &tensor.shape),
            Encoding::Blocks(kind) => {
                let bytes = self.array(tensor, DType::U8, &[tensor.bytes as usize])?.bytes;
                Ok(Array::new(&tensor.shape, kind.decoded(&bytes).expect("it is readable")))
            }
        }
    }

    pub(in crate::tensor::files) fn blocks(
        &self,
        asked: Option<&str>,
    ) -> Result<Option<StoredBlocks>> {
        let (tensor, Encoding::Blocks(kind)) = self.tensor(asked)? else { return Ok(None) };
        let bytes = self.array(tensor, DType::U8, &[tensor.bytes as usize])?;
        Ok(Some(StoredBlocks { kind, shape: tensor.shape.clone(), bytes }))
    }

    fn tensor(&self, asked: Option<&str>) -> Result<(&StoredTensor, Encoding)> {
        let members = self.members();
        let name = members.choose(asked)?;
        let tensor = &self.header.tensors[name];
        let encoding = tensor.encoding.clone().context(format_args!("`{name}`"))?;
        let readable = || BlockType::readable().map(|it| it.name);
        ensure!(
            matches!(encoding, Encoding::Plain(_)) || readable().any(|it| it == encoding.name()),
            "`{name}` has the type {}; the blocks that can be read are {}",
            encoding.name(),
            join(readable(), ", ")
        );
        Ok((tensor, encoding))
    }

    /// The header has checked that the file holds these bytes.
    fn array(&self, tensor: &StoredTensor, dtype: DType, shape: &[usize]) -> Result<Array> {
        let mut array = convert::zeros(dtype, shape)?;
        let start = self.header.data_start + tensor.offset;
        self.file.read_exact_at(&mut array.bytes, start).map_err(io_error)?;
        convert::make_native(&mut array, cfg!(target_endian = "big"));
        Ok(array)
    }
}
