//! What a case is, whatever comes of it.

use indexmap::IndexMap;
use opbench_kernels::DType;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::key::CaseKey;
use super::options::Cache;
use crate::tensor::TensorInfo;

/// The fields have the names that they have in a results file, since a peer reads them as `case.json`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CaseInfo {
    pub id: CaseKey,
    pub op: String,
    pub contender: String,
    pub tags: Vec<String>,
    pub params: IndexMap<String, Value>,
    /// For a variant of a tuned function, the values of its axes.
    pub axes: Option<IndexMap<String, Value>>,
    pub device: String,
    /// Whether the others of the group are compared with this case.
    pub baseline: bool,
    /// Whether it is a peer's function.
    pub peer: bool,
    /// These two are known once the arguments have been built.
    pub inputs: IndexMap<String, TensorInfo>,
    pub outputs: IndexMap<String, TensorInfo>,
    /// The work of one call.
    pub bytes: Option<u64>,
    pub flops: Option<f64>,
    pub cache: Cache,
}

impl CaseInfo {
    /// A peer's function on the same inputs.
    pub fn of_peer(self, name: &str) -> Self {
        Self {
            id: self.id.of_rival(name),
            contender: name.to_owned(),
            baseline: false,
            peer: true,
            axes: None,
            ..self
        }
    }

    pub fn is_on_gpu(&self) -> bool {
        self.device != "cpu"
    }

    /// The narrowest float among its tensors, which has the highest peak. A complex number counts as its parts.
    pub fn float_type(&self) -> Option<DType> {
        let has = |name: &str| {
            self.inputs.values().chain(self.outputs.values()).any(|it| it.dtype == name)
        };
        let types = [
            DType::F8E4M3,
            DType::F8E5M2,
            DType::Bf16,
            DType::F16,
            DType::F32,
            DType::C64,
            DType::F64,
            DType::C128,
        ];
        types.into_iter().find(|dtype| has(dtype.name())).map(|dtype| match dtype {
            DType::C64 => DType::F32,
            DType::C128 => DType::F64,
            real => real,
        })
    }
}
