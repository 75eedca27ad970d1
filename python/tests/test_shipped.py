"""Each shipped contender against plain NumPy on dense arrays. Small integers make that exact."""

from dataclasses import dataclass, field
from importlib.metadata import distributions
from importlib.util import find_spec

import numpy as np
import pytest
from supervisor import Supervisor

from opbench import Sparse

rng = np.random.default_rng(0)


def dense(*shape, dtype=np.float32):
    return rng.integers(1, 6, shape).astype(dtype)


def coo(shape, nse, n_dense=0, coalesced=False):
    split = len(shape) - n_dense
    indices = rng.integers(0, shape[:split], (nse, split), np.int32)
    indices = np.unique(indices, axis=0) if coalesced else indices
    values = dense(len(indices), *shape[split:])
    return Sparse("coo", shape, values, indices.T, n_dense=n_dense, coalesced=coalesced)


def csr(shape, nse):
    x = coo(shape, nse, coalesced=True)
    indptr = np.searchsorted(x.indices[0], range(shape[0] + 1)).astype(np.int32)
    return Sparse("csr", shape, x.values, x.indices[1], indptr, coalesced=True)


def bcoo(shape, nse, n_batch):
    """With padding: an index may equal its dimension's size."""
    batch, sparse = shape[:n_batch], shape[n_batch:]
    indices = rng.integers(0, sparse, (*batch, nse, len(sparse)), np.int32, endpoint=True)
    return Sparse("bcoo", shape, dense(*batch, nse), indices, n_batch=n_batch)


def bcsr(shape, nse):
    *batch, rows, cols = shape
    indptr = np.sort(rng.integers(0, nse, (*batch, rows + 1), np.int32))
    indptr[..., 0] = 0
    indices = rng.integers(0, cols, (*batch, nse), np.int32, endpoint=True)
    return Sparse("bcsr", shape, dense(*batch, nse), indices, indptr, n_batch=len(batch))


def entries(x):
    """The coordinates and values of all but padding, in stored order."""
    for batch in np.ndindex(x.shape[: x.n_batch]):
        for entry, value in enumerate(x.values[batch]):
            if x.indptr is None:
                at = x.indices[:, entry] if x.format == "coo" else x.indices[batch][entry]
            else:
                at = np.searchsorted(x.indptr[batch], entry, "right") - 1, x.indices[batch][entry]
            at = (*batch, *at)
            if all(index < size for index, size in zip(at, x.shape, strict=False)):
                yield at, value


def densify(x):
    out = np.zeros(x.shape, x.values.dtype)
    for at, value in entries(x):
        out[at] += value
    return out


@dataclass
class Case:
    op: str
    inputs: dict
    expected: np.ndarray | tuple
    out: str | None = None
    params: dict = field(default_factory=dict)
    info: dict = field(default_factory=dict)
    skipped_by: tuple = ()


def dense_cases():
    for dtype in "?", "u1", "u2", "u4", "u8", "i1", "i8", "f2", "f4", "f8", "c8", "c16":
        a, b = dense(2, 3, dtype=dtype), dense(2, 1, dtype=dtype)
        yield Case(
            "cat", {"inputs": [a, dense(0, dtype=dtype), b]}, np.hstack([a, b]), "out", {"dim": -1}
        )
    for size, dtype in (100, "u1"), (100, "i2"), (200_000, "i4"):
        x = dense(size, dtype=dtype)
        yield Case("histogram", {"x": x}, np.bincount(x, minlength=8), "counts", {"bins": 8})
    x = np.float32([-1, 0, 0.9, 1, 3.5, 4, 4.1])
    yield Case("histc", {"x": x}, np.array([2, 1, 0, 2]), "counts", {"bins": 4, "min": 0, "max": 4})
    for x in dense(3, 4) - 3, dense(3, 4000) - 3:
        yield Case("relu", {"x": x}, np.maximum(x, 0), "out", info={"x": {"strides": [2, 6]}})
    a, b = np.broadcast_to(dense(4), (3, 4)), dense(1, 4)
    yield Case("add", {"a": a, "b": b}, a + b, "out", info={"a": {"strides": [0, 1]}})


def sparse_cases():
    for coalesced in False, True:
        for shape, nse, n_dense in [
            ((5, 7), 9, 0),
            ((5, 7), 300, 0),
            ((9,), 20, 0),
            ((3, 4, 2), 20, 1),
        ]:
            x, y = (coo(shape, nse, n_dense, coalesced) for _ in range(2))
            skips = () if len(shape) == 2 else ("scipy", "graphblas")
            yield Case("coalesce", {"x": x}, densify(x), skipped_by=skips)
            yield Case("to_dense", {"x": x}, densify(x), "out", skipped_by=skips)
            total = densify(x) + densify(y)
            yield Case("sparse_add", {"a": x, "b": y}, total, skipped_by=(*skips, "graphblas"))
            if len(shape) == 2:
                yield Case("coo_to_csr", {"x": x}, densify(x))
    a, b, x, y = csr((30, 40), 600), csr((30, 40), 50), dense(30, 4), dense(40, 4)
    yield Case("sparse_add", {"a": a, "b": b}, densify(a) + densify(b), skipped_by=("numpy",))
    for m in a, b:
        yield Case("spmv", {"a": m, "x": y[:, 0]}, densify(m) @ y[:, 0], "y")
        yield Case("spmm", {"a": m, "b": y}, densify(m) @ y, "c")
        yield Case("spmv_prepared", {"a": m, "x": y[:, 0].copy()}, densify(m) @ y[:, 0], "y")
        yield Case("spmm_prepared", {"a": m, "b": y}, densify(m) @ y, "c")
        sampled = np.array([value * (x[row] @ y[col]) for (row, col), value in entries(m)])
        yield Case("sddmm", {"a": m, "x": x, "y": y}, sampled, "out")


def batched_cases():
    for a in bcoo((2, 3, 4), 9, 1), bcsr((2, 3, 4), 9), bcoo((3, 4), 9, 0), bcsr((3, 4), 9):
        for b in dense(*a.shape[:-2], 4, 5), dense(4, 5), dense(4):
            yield Case("dot_general", {"a": a, "b": b}, densify(a) @ b)
    for dim in 0, 1, -1:
        inputs = [bcoo((2, 3, 4), nse, 1) for nse in (5, 7)]
        expected = np.concatenate([densify(x) for x in inputs], dim)
        yield Case("sparse_cat", {"inputs": inputs}, expected, params={"dim": dim})


def backward_cases():
    """Each expects a tuple: the gradient of the stored values, then those of the dense inputs."""

    def at_entries(x, array):
        return np.array([array[at] for at, _ in entries(x)]).reshape(x.values.shape)

    a, x, y, weights = csr((6, 5), 12), dense(6, 3), dense(5, 3), dense(6, 5)
    m, u, v = densify(a), x[:, 0], y[:, 0]
    gradients = at_entries(a, np.outer(u, v)), m.T @ u
    yield Case("spmv_backward", {"a": a, "x": v, "cotangent": u}, gradients)
    gradients = at_entries(a, x @ y.T), m.T @ x
    yield Case("spmm_backward", {"a": a, "b": y, "cotangent": x}, gradients)
    gradients = at_entries(a, weights * (x @ y.T)), (weights * m) @ y, (weights * m).T @ x
    inputs = {"a": a, "x": x, "y": y, "cotangent": at_entries(a, weights)}
    yield Case("sddmm_backward", inputs, gradients)
    a = coo((6, 5), 12)
    yield Case("to_dense_backward", {"x": a, "cotangent": weights}, (at_entries(a, weights),))
    a = Sparse("bcoo", (1, 6, 5), a.values[None], a.indices.T[None], n_batch=1)
    gradients = at_entries(a, (x @ y.T)[None]), densify(a).mT @ x
    yield Case("dot_general_backward", {"a": a, "b": y[None], "cotangent": x[None]}, gradients)


CASES = [*dense_cases(), *sparse_cases(), *batched_cases(), *backward_cases()]


PACKAGES = {name: name for name in ("numpy", "scipy", "torch", "jax", "mkl")} | {
    "graphblas": "suitesparse-graphblas",
    "fast_histogram": "fast-histogram",
}


@pytest.fixture(scope="module", params=PACKAGES)
def peer(request):
    if not any(distributions(name=PACKAGES[request.param])):
        pytest.skip(f"{request.param} is not installed")
    with Supervisor("-m", f"opbench.peers.{request.param}") as peer:
        yield peer


def test_every_contender_gives_the_right_answers(peer):
    offers = [offer for offer in peer.hello["contenders"] if offer["device"] == "cpu"]
    assert offers
    for offer in offers:
        cases = [case for case in CASES if case.op == offer["op"]]
        assert cases, offer
        for case in cases:
            check(peer, offer["name"], case)


def check(peer, name, case):
    label = f"{case.op}/{name} of {case.inputs}"
    outs = {case.out: np.full_like(case.expected, 77)} if case.out else {}
    if case.out and case.expected.dtype.kind == "f":
        outs[case.out].fill(np.nan)
    reply = peer.load(case.op, name, case.inputs, outs, params=case.params, info=case.info)
    assert reply["type"] == ("skipped" if name in case.skipped_by else "done"), (reply, label)
    if name in case.skipped_by:
        return
    for _ in range(2):
        answer = peer.answer()
        assert isinstance(answer, list), (answer, label)
        wanted = case.expected if isinstance(case.expected, tuple) else [case.expected]
        for result, expected in zip(answer, wanted, strict=True):
            if case.op in ("coalesce", "coo_to_csr", "sparse_add"):
                stored = [at for at, _ in entries(result)]
                assert stored == sorted(set(stored)), label
            values = densify(result) if isinstance(result, Sparse) else result
            is_typed = case.op not in ("histogram", "histc")
            np.testing.assert_array_equal(values, expected, label, strict=is_typed)
        assert peer.sample(calls=3) > 0


def test_bf16_is_copied_exactly(peer):
    if find_spec("ml_dtypes") is None:
        pytest.skip("ml_dtypes is not installed")
    a, info = dense(3) / 4, {"inputs": {"dtype": "bf16"}, "out": {"dtype": "bf16"}}
    name = peer.hello["contenders"][0]["name"]
    if all(offer["op"] != "cat" for offer in peer.hello["contenders"]):
        pytest.skip(f"{name} has no cat")
    check(peer, name, Case("cat", {"inputs": [a, a]}, np.tile(a, 2), "out", {"dim": 0}, info))
