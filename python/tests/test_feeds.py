import json

import numpy as np
import pytest
from supervisor import Supervisor

DONE = {"type": "done"}
NO_TRAFFIC = {"bytes": 0, "pool": 0}

PEER = """
import json, sys
import opbench

def note(*values):
    with open(sys.argv[1], "a") as log:
        print(json.dumps(values), file=log)

@opbench.peer(op="test")
def direct(x, w):
    note(float(x[0]), float(w[0]), w.ctypes.data)

@opbench.peer(op="test")
def packing(x, w):
    packed = w.copy()
    return lambda: note(float(x[0]), float(packed[0]), packed.ctypes.data)

@opbench.peer(op="test")
def stamp(table, at):
    note(float(table.sum()), table.ctypes.data)
    table[int(at[0])] = 1

opbench.serve()
"""


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log").touch()

    def take():
        lines = (tmp_path / "log").read_text().splitlines()
        (tmp_path / "log").write_text("")
        return [json.loads(line) for line in lines]

    return take


@pytest.fixture
def peer(tmp_path):
    with Supervisor("-c", PEER, tmp_path / "log") as peer:
        yield peer


def feed(peer, folder, name, draws, **fields):
    """Each of the draws is a pair: its values, which it also holds, and its copy."""
    for values, _ in draws:
        np.save(folder / f"{name}@{values}.npy", np.full(4, values, np.float32))
    sets = [{name: {"values": values, "copy": copy}} for values, copy in draws]
    plain = {"weights": [], "layers": 1, "traffic": None, "patience_ns": 1e12}
    request = {"type": "feed", "id": "case", "feed": 3, "folder": str(folder), "sets": sets}
    assert peer.ask(**request | plain | fields) == DONE


def sample(peer, calls):
    assert peer.ask(type="sample", id="case", lead_in=0, calls=calls, feed=3)["type"] == "time"


@pytest.mark.parametrize("function", ["direct", "packing"])
def test_samples_go_on_in_the_cycle_of_draws(peer, log, tmp_path, function):
    peer.load("test", function, {"x": np.full(4, 9, np.float32), "w": np.zeros(4, np.float32)})
    feed(peer, tmp_path, "w", [(0, 0), (1, 0), (0, 1)])
    log()
    sample(peer, 2)
    sample(peer, 3)
    calls = log()
    assert [call[:2] for call in calls] == [[9, 0], [9, 1], [9, 0], [9, 0], [9, 1]]
    assert len({call[2] for call in calls}) == 3
    peer.sample(2)
    assert [call[1] for call in log()] == [0, 0]


@pytest.mark.parametrize("function", ["direct", "packing"])
def test_a_model_is_performed_layer_by_layer(peer, log, tmp_path, function):
    peer.load("test", function, {"x": np.ones(4, np.float32), "w": np.zeros(4, np.float32)})
    model = {"weights": ["w"], "layers": 3, "traffic": NO_TRAFFIC, "patience_ns": 0}
    feed(peer, tmp_path, "w", [(5, 0), (6, 0), (7, 0)], **model)
    log()
    traffic = {"bytes": 3000, "pool": 2000}
    calls = [{"id": "case", "feed": 3, "layer": it, "traffic": traffic} for it in (2, 0, 0, 1)]
    assert len(peer.ask(type="perform", calls=calls)["ns"]) == 4
    assert [call[1] for call in log()] == [7, 5, 5, 6]


def test_a_large_in_place_input_is_restored_where_it_lies(peer, log, tmp_path):
    inputs = {"table": np.zeros((4000, 64), np.float32), "at": np.zeros(4, np.float32)}
    peer.load("test", "stamp", inputs, info={"table": {"in_place": True}})
    feed(peer, tmp_path, "at", [(0, 0), (3999, 0), (17, 0)])
    sample(peer, 20)
    calls = log()
    assert len(calls) > 20
    assert {tuple(call) for call in calls} == {(0, calls[0][1])}
