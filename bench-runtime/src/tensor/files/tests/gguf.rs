use opbench_kernels::DType;

use super::{assert_fails, elements, read_bytes, read_saved};
use crate::base::Seed;
use crate::tensor::{BlockType, Gguf};

const FILE: &[u8] = include_bytes!("data/types.gguf");

#[test]
fn every_type_has_the_values_that_python_reads() {
    let names = BlockType::readable().map(|it| it.name.to_uppercase());
    for name in names.chain(["F32", "F16", "BF16"].map(String::from)) {
        let [ours, theirs] =
            ["gguf", "npz"].map(|it| read_saved(&format!("types.{it}:{name}"), Some(DType::F32)));
        assert_eq!(ours.as_ref().unwrap().shape(), [2, 256]);
        assert_eq!(elements::<f32>(ours), elements::<f32>(theirs), "{name}");
    }
    assert_eq!(read_saved("types.gguf:BF*", None).unwrap().dtype(), DType::Bf16);
    assert_fails(
        read_saved("types.gguf:IQ4_NL", None),
        "has the type iq4_nl; the blocks that can be read are q4_0,",
    );
    assert_fails(read_saved("types.gguf:Q4_*", None), "matches 3: Q4_0, Q4_1, Q4_K");
    // A blob in a cache has no extension.
    assert_fails(read_bytes("sha256-12ab", FILE, None), "choose among 14");
}

/// The file, with these bytes so far past the start of that text.
fn patched(text: &[u8], past: usize, bytes: &[u8]) -> Vec<u8> {
    let at = FILE.windows(text.len()).position(|it| it == text).unwrap() + past;
    [&FILE[..at], bytes, &FILE[at + bytes.len()..]].concat()
}

#[test]
fn damage_is_named() {
    let vast = &(1_u64 << 60).to_le_bytes();
    for (file, why) in [
        (b"version https://git-lfs".to_vec(), "run `git lfs pull`"),
        (patched(b"GGUF", 0, b"ggjt"), "it starts with `ggjt`"),
        (patched(b"GGUF", 4, &[0, 0, 0, 3]), "big-endian"),
        (patched(b"GGUF", 4, &[9]), "version 9"),
        (patched(b"GGUF", 8, vast), "tensors: the file is truncated or damaged"),
        (patched(b"GGUF", 16, vast), "settings: the file is truncated or damaged"),
        (patched(b"GGUF", 24, vast), "setting 1: the file is damaged: a name claims"),
        (patched(b"tokens", 6, &[77]), "`tokenizer.ggml.tokens`: the file is damaged"),
        (patched(b"tokens", 14, vast), "`tokenizer.ggml.tokens`: the file is truncated"),
        (patched(b"Q8_0", 4, &[200]), "`Q8_0`: the file is damaged: it claims 200 dimensions"),
        (patched(b"Q8_0", 8, &[1]), "not whole blocks of q8_0"),
        (patched(b"Q8_0", 16, vast), "the tensor `Q8_0` ends at"),
        (patched(b"Q8_0", 28, &[1]), "`Q8_0` is not aligned"),
        (patched(b"Q8_0", 0, b"Q4_0"), "two tensors are named `Q4_0`"),
        (FILE[..FILE.len() - 100].to_vec(), "the tensor `IQ4_NL` ends at"),
    ] {
        assert_fails(read_bytes("m.gguf", &file, None), why);
        assert_fails(read_bytes("m.gguf", &file, None), "m.gguf: ");
    }
}

#[test]
fn no_change_to_a_header_gives_a_tensor_that_the_file_cannot_hold() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.gguf");
    let mut refused = 0;
    for seed in (0..2000).map(Seed) {
        let mut file = FILE.to_vec();
        file[(seed.with(0).fraction() * 900.0) as usize] = (seed.with(1).fraction() * 256.0) as u8;
        std::fs::write(&path, file).unwrap();
        match Gguf::tensors_of_model(&path) {
            Ok(tensors) => assert!(tensors.values().all(|it| it.bytes < FILE.len() as u64)),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 1000, "{refused}");
}
