#!/usr/bin/env python3
"""Prunes the linear layers of one block of a model by magnitude, and saves them as sparse matrices.

The files are named as in `90-mlp.up_proj.npz`, for 90% zeros. It needs the packages `ml_dtypes`,
`safetensors`, `scipy` and `huggingface_hub`.
"""

import argparse
from pathlib import Path

import ml_dtypes  # noqa: F401  It lets NumPy read bf16.
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from scipy import sparse


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("folder", type=Path, help="where to write the matrices")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a .safetensors file")
    add("--prefix", default="model.layers.15.", help="how the names of the block's tensors start")
    add("--zeros", type=int, nargs="+", default=[70, 80, 90, 95], help="percentages")
    args = parser.parse_args()
    is_file = args.model.endswith(".safetensors")
    path = args.model if is_file else hf_hub_download(args.model, "model.safetensors")
    with safe_open(path, "np") as file:
        names = filter(lambda name: name.startswith(args.prefix), file.keys())
        tensors = {name: file.get_tensor(name).astype(np.float32) for name in names}
    layers = {name: weights for name, weights in tensors.items() if weights.ndim == 2}
    if not layers:
        parser.error(f"{args.model} has no matrix whose name starts with {args.prefix}")
    args.folder.mkdir(parents=True, exist_ok=True)
    for name, weights in layers.items():
        smallest_first = np.argsort(np.abs(weights), axis=None, kind="stable")
        short_name = name.removeprefix(args.prefix).removesuffix(".weight")
        for percent in args.zeros:
            pruned = weights.copy()
            pruned.flat[smallest_first[: weights.size * percent // 100]] = 0
            sparse.save_npz(args.folder / f"{percent}-{short_name}.npz", sparse.csr_array(pruned))


if __name__ == "__main__":
    main()
