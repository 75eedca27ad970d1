"""Writes the files beside it, with the packages gguf and ml_dtypes. It was last run with gguf 0.19.

`types.gguf` has random bytes for each type. `types.npz` has the values that gguf reads from them,
and every 8-bit float, both as ml_dtypes saves it and as float32.
"""

from pathlib import Path

import gguf
import ml_dtypes
import numpy as np

TYPES = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL"

folder = Path(__file__).parent
random = np.random.default_rng(0)
writer = gguf.GGUFWriter(folder / "types.gguf", "llama")
writer.add_token_list(["a", "bc", ""])
writer.add_token_scores([0.5, 1.5, 2.5])
arrays = {}
for name in TYPES.split():
    kind = gguf.GGMLQuantizationType[name]
    values, size = gguf.GGML_QUANT_SIZES[kind]
    while name not in arrays or not np.isfinite(arrays[name]).all():
        stored = random.integers(0, 256, (2, 256 // values * size), np.uint8)
        if values == 1:
            stored = gguf.quantize(random.normal(size=(2, 256)).astype(np.float32), kind)
        arrays[name] = gguf.dequantize(stored, kind)
    writer.add_tensor(name, stored, raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

for name, dtype in {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}.items():
    arrays[name] = np.arange(256, dtype=np.uint8).view(dtype)
    arrays[f"{name}_values"] = arrays[name].astype(np.float32)
arrays["bf16"] = np.array([1.5, -2.0], ml_dtypes.bfloat16)
np.savez_compressed(folder / "types.npz", **arrays)
