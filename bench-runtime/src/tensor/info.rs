use opbench_kernels::DType;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::sparse::Format;
use crate::base::Seed;

/// What an argument held.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct TensorInfo {
    /// For a list, the first tensor's.
    pub shape: Vec<usize>,
    pub dtype: String,
    #[serde(default)]
    pub bytes: u64,
    /// The length of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<usize>,
    /// In elements, if the tensor is not row-major.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strides: Option<Vec<usize>>,
    /// The dimensions along which the strides are negative.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reversed: Vec<usize>,
    /// Elements past a 64-byte boundary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offset: Option<usize>,
    /// For a tensor in blocks, GGUF's name for them or else that of their type. `dtype` is that of their values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub packed: Option<String>,
    /// Whether the function overwrites this input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_place: bool,
    /// The distribution that was asked for, or the file and a hash of its contents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(flatten, skip_deserializing)]
    pub sparse: Option<SparseInfo>,
}

impl TensorInfo {
    /// For a reader that gets the values of a packed tensor.
    pub(crate) fn unpacked(self) -> Self {
        let dtype = DType::ALL.iter().find(|it| self.packed.is_some() && it.name() == self.dtype);
        let bytes = dtype
            .map_or(self.bytes, |it| (it.size() * self.shape.iter().product::<usize>()) as u64);
        Self { packed: None, bytes, ..self }
    }

    /// For a list, as if each tensor had the size of the first.
    pub(crate) fn stored_values(&self) -> usize {
        let sparse = self.sparse.as_ref().map(|sparse| (sparse.nnz, sparse.dense_dim));
        let (entries, dense) = sparse.unwrap_or((1, self.shape.len()));
        let block: usize = self.shape[self.shape.len() - dense..].iter().product();
        entries * block * self.count.unwrap_or(1)
    }
}

impl Serialize for TensorInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

// serde's `flatten` cannot read floats if a user's crate turns on serde_json's `arbitrary_precision`.
impl<'de> Deserialize<'de> for TensorInfo {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = serde_json::Value::deserialize(deserializer)?;
        let dense = Self::deserialize(&fields).map_err(de::Error::custom)?;
        Ok(Self { sparse: SparseInfo::deserialize(&fields).ok(), ..dense })
    }
}

/// A hash that two cases share if they were given the same inputs, in whatever order and format.
pub fn inputs_identity<'a>(inputs: impl Iterator<Item = (&'a str, &'a TensorInfo)>) -> u64 {
    let hash = |(name, info): (&str, &TensorInfo)| {
        let TensorInfo { shape, dtype, count, strides, reversed, source, sparse, .. } = info;
        let density = sparse.as_ref().map(|sparse| sparse.density);
        let facts = serde_json::json!([name, shape, dtype, count, strides, source, density]);
        reversed
            .iter()
            .fold(Seed(0).with_text(&facts.to_string()), |it, &dim| it.with(dim as u64))
            .0
    };
    inputs.map(hash).fold(0, u64::wrapping_add)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SparseInfo {
    pub format: Format,
    /// A whole number, or a float past 2^64.
    pub numel: serde_json::Number,
    /// Stored entries in all batches, duplicates and padding included.
    pub nnz: usize,
    pub asked_density: Option<f64>,
    /// The share of positions that hold an entry.
    pub density: f64,
    pub sparsity: f64,
    pub batch_dim: usize,
    pub sparse_dim: usize,
    pub dense_dim: usize,
    pub is_hybrid: bool,
    pub is_coalesced: bool,
}
