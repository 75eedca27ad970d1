import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from supervisor import PACKAGE_ROOT, Supervisor

import opbench
from opbench import Sparse

SCRIPT = Path(__file__).with_name("sample_peer.py")
DONE = {"type": "done"}
X = np.arange(3, dtype=np.float32)
POISON = np.full(3, np.nan, np.float32)


@pytest.fixture(scope="module")
def peer():
    with Supervisor(SCRIPT) as peer:
        yield peer


def lists(tensors):
    return [tensor.tolist() for tensor in tensors]


def test_hello_lists_the_contenders(peer):
    assert (peer.hello["type"], peer.hello["protocol"]) == ("hello", 1)
    assert peer.hello["contenders"][:3] == [
        {"op": "dot", "name": "numpy", "device": "cpu", "packed": False},
        {"op": "dot", "name": "numpy", "device": "cuda", "packed": False},
        {"op": "test", "name": "placement", "device": "cpu", "packed": False},
    ]


def test_arguments_match_by_name_and_prints_do_no_harm(peer):
    assert peer.load("dot", "numpy", {"x": X, "y": X + 1}, params={"scale": 10, "n": 3}) == DONE
    assert lists(peer.answer()) == [80, 2]
    reply = peer.load("dot", "numpy", {"x": X, "y": X}, params={"n": 3})
    assert reply["reason"] == "TypeError: the case has no `scale`; it has x, y, threads, n"


@pytest.mark.parametrize(("strides", "offset"), [(None, None), ([2, 6], 3), ([0, 1], 17)])
def test_inputs_lie_in_memory_as_in_rust(peer, strides, offset):
    x = np.stack([X, X if strides == [0, 1] else X + 3])
    peer.load("test", "placement", {"x": x}, info={"x": {"strides": strides, "offset": offset}})
    in_bytes = [4 * stride for stride in strides or [3, 1]]
    assert lists(peer.answer()) == [x.tolist(), in_bytes, 4 * (offset or 0) % 64]


def test_lists_and_sparse_tensors_arrive_whole(peer):
    tensors = [
        Sparse("coo", (2, 3), X, np.int32([[1, 0, 1], [2, 2, 2]])),
        Sparse("csr", (2, 3), X, np.int32([2, 0, 1]), np.int32([0, 1, 3])),
        Sparse("bcoo", (1, 4, 3), X[None, None], np.int32([[[4]]]), n_batch=1, n_dense=1),
    ]
    peer.load("test", "echo", {"x": tensors})
    for echoed, sent in zip(peer.answer(), tensors, strict=True):
        assert echoed.map(np.ndarray.tolist) == sent.map(np.ndarray.tolist)


def test_outs_come_first_and_keep_their_poison(peer):
    peer.load("test", "write_first", {}, {"out": POISON})
    out, was_poisoned = peer.answer()
    np.testing.assert_equal(out, [1, np.nan, np.nan])
    assert was_poisoned


def test_outs_may_be_returned(peer):
    peer.load("test", "return_out", {"x": X}, {"out": POISON})
    assert lists(peer.answer()) == [[1, 2, 3], 7]
    peer.load("test", "echo", {"x": X}, {"out": POISON, "more": POISON})
    assert "must take `more` or return it" in peer.answer()["reason"]


def test_setup_converts_each_tensor(peer):
    peer.load("test", "converted", {"x": [X + 0.5, X + 0.5]}, {"out": X})
    [out] = peer.answer()
    assert (out.dtype, out.tolist()) == (np.int64, [0, 2, 4])


@pytest.mark.parametrize("cache", ["hot", "cold"])
def test_only_the_asked_calls_are_timed_and_without_gc(peer, cache):
    peer.load("test", "slow_setup", {}, cache=cache)
    start = time.perf_counter_ns()
    ns = peer.sample(calls=3, lead_in=10)
    assert 3 * 2e6 <= ns <= time.perf_counter_ns() - start - 10 * 2e6
    assert lists(peer.answer()) == [14, 1]


def test_dropping_is_not_timed(peer):
    peer.load("test", "slow_drop", {})
    assert min(peer.sample(calls=2) for _ in range(3)) < 0.02e9


def test_calls_run_in_the_untimed_context(peer):
    assert peer.load("test", "in_context", {}) == DONE
    assert peer.answer() == []
    assert min(peer.sample(calls=2) for _ in range(3)) < 0.05e9


def test_lazy_results_are_waited_for(peer):
    peer.load("test", "lazy", {})
    assert peer.sample(calls=3) >= 0.03e9


def test_in_place_inputs_are_fresh_for_each_call(peer):
    info = {"x": {"in_place": True}}
    peer.load("test", "increment", {"x": X}, info=info, id="plain")
    peer.load("test", "increment_later", {"x": X}, {"out": POISON}, info=info, id="later")
    for case, expected in [("plain", [[1, 2, 3]]), ("later", [[2, 3, 4], [1, 2, 3]])]:
        assert peer.sample(calls=100, lead_in=5, id=case) > 0
        assert lists(peer.answer(case)) == expected


def test_changing_another_input_fails(peer):
    peer.load("test", "increment_later", {"x": X}, {"out": POISON})
    assert "changed its input `x`" in peer.answer()["reason"]


def test_the_peer_goes_on_after_skips_and_failures(peer):
    assert peer.load("test", "skip", {}) == {"type": "skipped", "reason": "not today"}
    assert peer.load("test", "absent", {})["type"] == "skipped"
    assert peer.load("test", "echo", {"x": X}, device="cuda:0")["type"] == "skipped"
    assert peer.load("test", "echo", {"x": X}) == DONE
    assert "division by zero (sample_peer.py:" in peer.load("test", "fail", {})["reason"]
    assert "is not loaded" in peer.answer()["reason"]
    assert peer.ask(type="dance")["type"] == "failed"
    peer.load("test", "echo", {"x": X})
    assert peer.ask(type="close") == DONE
    assert "is not loaded" in peer.answer()["reason"]


def test_the_peer_exits_from_inside_a_call():
    with tempfile.TemporaryDirectory() as folder:
        record = '{"op": "test", "contender": "hang", "device": "cpu", "params": {}}'
        Path(folder, "case.json").write_text(record)
        with Supervisor(SCRIPT) as peer:
            peer.send(type="load", id="case", folder=folder)
        assert peer.process.returncode == 0


def test_a_peer_started_by_hand_says_how_to_start_it():
    env = os.environ | {"PYTHONPATH": str(PACKAGE_ROOT)}
    run = subprocess.run([sys.executable, SCRIPT], input=b"", capture_output=True, env=env)
    assert run.returncode == 1
    assert b"--peer" in run.stderr


def test_behind_a_relay_replies_go_to_standard_output_and_prints_do_not(tmp_path):
    Path(tmp_path, "case.json").write_text(
        '{"op": "test", "contender": "loud", "device": "cpu", "params": {}}'
    )
    script = [
        "import opbench",
        "opbench.peer(op='test', name='loud')(lambda: print('noise') or 1)",
        "opbench.serve()",
    ]
    env = os.environ | {"PYTHONPATH": str(PACKAGE_ROOT), "OPBENCH_PIPES": "1"}
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", "\n".join(script)], env=env, **pipes) as peer:
        assert json.loads(peer.stdout.readline())["type"] == "hello"
        for kind, reply in [("load", "done"), ("answer", "answer")]:
            request = {"type": kind, "id": "case", "folder": str(tmp_path)}
            peer.stdin.write(json.dumps(request).encode() + b"\n")
            peer.stdin.flush()
            assert json.loads(peer.stdout.readline())["type"] == reply
        assert b"noise" in peer.communicate()[1]
    assert peer.returncode == 0


def test_mistakes_in_registering_are_refused():
    with pytest.raises(TypeError, match="name the op"):
        opbench.peer(len)
    with pytest.raises(ValueError, match="gpu"):
        opbench.peer(op="twice", device="gpu")
    opbench.peer(op="twice")(len)
    with pytest.raises(ValueError, match="already has"):
        opbench.peer(op="twice")(len)
