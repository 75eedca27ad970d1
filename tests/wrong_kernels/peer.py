"""The right and wrong functions of peers.rs."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import as_strided

import opbench

negates = opbench.peer(op="beside_peers")
calls = itertools.count()
memo = {}


@negates
def plain(x, y):
    np.negative(x, out=y)


@negates
def sets_up(x, y):
    wide = x.astype(np.float64)
    return lambda: np.negative(wide, out=y)


@negates
def writes_past_the_end(x, y):
    as_strided(y, (501,))[:] = np.append(-x, 0)


@negates
def writes_its_input(x, y):
    y[:] = -x
    x[7] = 3


@negates
def goes_wrong_once_in_fifty(x, y):
    y[:] = -x + (next(calls) % 50 == 43)


@negates
def remembers(x, y):
    key = x[:4].tobytes()
    if key not in memo:
        memo[key] = -x
    y[:] = memo[key]


@negates
def peeks_at_its_output(x, y):
    if y[0] != -x[0]:
        y[:] = -x


@negates
def clips(x, y):
    y[:] = -np.clip(x, -100, 100)


@opbench.peer(op="in_bf16")
def rounded(x):
    return (0.7 * x.astype(np.float32)).astype(x.dtype)


@opbench.peer(op="cube")
def in_double(x):
    return x.astype(np.float64) ** 3


@opbench.peer(op="beside_blocks", packed=True)
def takes_blocks(w, w_format, x):
    assert w_format == "q4_0"
    blocks = w.reshape(len(w), -1, 18)
    scales = blocks[..., :2].copy().view(np.float16).astype(np.float32)
    codes = np.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], axis=-1)
    return ((codes - np.float32(8)) * scales).reshape(len(w), -1) @ x


@opbench.peer(op="beside_blocks")
def takes_values(w, x):
    return w @ x


opbench.serve()
