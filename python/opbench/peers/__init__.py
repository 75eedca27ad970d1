"""Peers for the built-in ops: `opbench.peers.torch`, `.scipy` (with NumPy), `.jax` and `.mkl`."""
