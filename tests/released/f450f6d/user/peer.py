"""Rivals for tutorial.rs: a returned value, a set-up closure, an out and a skip."""

import numpy as np

import opbench


@opbench.peer(op="max")
def numpy(x):
    return x.max()


@opbench.peer(op="max")
def prepared(x):
    x = x.ravel()
    return lambda: x.max()


@opbench.peer(op="relu", name="numpy", device="cpu", setup=np.asarray)
def relu(x, y):
    np.maximum(x, 0, out=y)


@opbench.peer(op="sum", name="numpy")
def total(n, threads):
    raise opbench.Skip(f"not for {n} on {threads}")


opbench.serve()
