"""Rivals for first.rs: a returned value, a set-up closure, an out, work in place and a skip."""

import numpy as np

import opbench


@opbench.peer(op="dot")
def numpy(x, y):
    return np.dot(x, y)


@opbench.peer(op="dot")
def einsum(x, y):
    x, y = x.ravel(), y.ravel()
    return lambda: np.einsum("i,i", x, y)


@opbench.peer(op="scaled_transpose", name="numpy", device="cpu", setup=np.asarray)
def transpose(scale, a, b):
    np.multiply(a.T, np.float32(scale), out=b)


@opbench.peer(op="sort", name="numpy")
def sort(x):
    x.sort()


@opbench.peer(op="lookup", name="numpy")
def lookup(n, threads):
    raise opbench.Skip(f"not for {n} on {threads}")


opbench.serve()
