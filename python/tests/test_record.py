import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="the recorder needs PyTorch")

from torch.nn import functional  # noqa: E402

from opbench.record import Workload, phase, record  # noqa: E402
from opbench.record.__main__ import main  # noqa: E402

attend = functional.scaled_dot_product_attention


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.RMSNorm(8, eps=1e-5)
        self.up = torch.nn.Linear(8, 16, bias=False)

    def forward(self, x):
        x = self.norm(x)
        return (self.up(x) + self.up(x)).softmax(-1)


def only_row(function, *args, **options):
    (row,) = record(function, *args, warmup=0, repeats=1, **options).rows
    return row


def has(row, **expected):
    return {key: row.get(key) for key in expected} == expected


def test_a_module_gives_its_top_level_ops_once(tmp_path):
    record(Block(), torch.ones(2, 3, 8)).write(tmp_path / "block.jsonl")
    lines = (tmp_path / "block.jsonl").read_text().splitlines()
    norm, linear, add, softmax = map(json.loads, lines)
    assert has(norm, op="rms_norm", calls=1, tokens=6, width=8, eps=1e-5, phase="forward")
    assert has(linear, op="linear", calls=2, tokens=6, k=8, n=16, dtype="f32", bias=False)
    assert has(linear, weight_layout="nk", _source="aten::linear", _strides=[[24, 8, 1], [8, 1]])
    assert has(add, op="aten::add", shapes=[[2, 3, 16]] * 2, strides=[[48, 16, 1]] * 2)
    assert has(softmax, op="softmax", tokens=6, words=16)


def test_phases_are_apart_and_nest():
    def run(x):
        with phase("prefill"):
            x.neg()
            with phase("decode"):
                x.neg()
                time.sleep(0.01)
            x.neg()

    workload = record(run, torch.ones(1))
    assert [(it["phase"], it["calls"]) for it in workload.rows] == [("prefill", 2), ("decode", 1)]
    assert list(workload.wall_ns) == ["prefill", "decode"]
    assert workload.wall_ns["prefill"] < 10e6 <= workload.wall_ns["decode"]


def test_the_time_is_that_of_one_warm_call():
    delays = [0.5]

    @torch.library.custom_op("test::wait", mutates_args=())
    def wait(x: torch.Tensor) -> torch.Tensor:
        time.sleep(delays.pop() if delays else 0.01)
        return x.clone()

    (row,) = record(lambda x: [wait(x) for _ in range(5)], torch.ones(1), repeats=3).rows
    assert has(row, op="test::wait", calls=5)
    assert 9e6 < row["measured_ns"] < 45e6


def test_addmm_is_linear_only_with_a_plain_bias():
    bias, x, w = (torch.ones(shape, dtype=torch.bfloat16) for shape in [5, (2, 3), (3, 5)])
    row = only_row(torch.addmm, bias, x, w)
    assert has(row, op="linear", tokens=2, k=3, n=5, bias=True, weight_layout="kn", dtype="bf16")
    assert only_row(lambda: torch.addmm(bias, x, w, alpha=2))["op"] == "aten::addmm"
    assert only_row(torch.addmm, x @ w, x, w)["op"] == "aten::addmm"


def test_other_ops_are_mapped_only_where_they_match():
    x = torch.ones(4, 4)
    assert only_row(torch.mm, x, x)["op"] == "linear"
    assert only_row(torch.mm, x.to_sparse(), x)["op"] == "aten::mm"
    assert only_row(torch.matmul, x[None], x)["op"] == "linear"
    assert only_row(torch.matmul, x, x[None])["op"] == "aten::matmul"
    assert only_row(torch.softmax, x, 0)["op"] == "aten::softmax"
    assert has(only_row(functional.layer_norm, x, [4], x[0]), op="layer_norm", width=4, eps=1e-5)
    assert has(only_row(torch.arange, 3), op="aten::arange", dtype="i64")


SEEN = torch.ones(2, 5, dtype=torch.bool).tril(3)


@pytest.mark.parametrize(
    ("tokens", "past", "options", "matches"),
    [
        (2, 0, {"is_causal": True}, True),
        (1, 3, {}, True),
        (2, 3, {"attn_mask": SEEN}, True),
        (2, 3, {"attn_mask": torch.where(SEEN, 0, -torch.inf)}, True),
        (2, 3, {"attn_mask": torch.where(SEEN, 0, -1.0)}, False),
        (2, 3, {"attn_mask": SEEN.triu(1)}, False),
        (2, 3, {"is_causal": True}, False),
        (2, 0, {}, False),
        (1, 3, {"scale": 1.0}, False),
        (1, 3, {"dropout_p": 0.5}, False),
    ],
)
def test_only_causal_attention_is_mapped(tokens, past, options, matches):
    q = torch.ones(2, 3, tokens, 4)
    k = torch.ones(2, 3, past + tokens, 4)
    row = only_row(lambda: attend(q, k, k, **options))
    if matches:
        assert has(row, op="attention", tokens=tokens, heads=6, dim=4, past=past)
    else:
        assert row["op"] == "aten::scaled_dot_product_attention"


def test_a_users_mapping():
    mappings = {"aten::gelu": lambda it: {"op": "gelu", "n": it.self.numel(), "by": it.approximate}}
    row = only_row(functional.gelu, torch.ones(2, 3), mappings=mappings)
    assert has(row, op="gelu", n=6, by="none")
    with pytest.raises(ValueError, match="must give a key 'op'"):
        only_row(torch.neg, torch.ones(1), mappings={"aten::neg": lambda _: {}})


def test_a_model_that_cannot_be_recorded_is_refused():
    sizes = iter(range(100))
    with pytest.raises(ValueError, match="differ between runs"):
        record(lambda: torch.ones(next(sizes)).neg())
    with pytest.raises(ValueError, match="no PyTorch op"):
        record(lambda: None)


def test_the_share_without_a_kernel_weighs_calls():
    rows = [
        {"op": "linear", "phase": "decode", "calls": 3, "measured_ns": 100},
        {"op": "aten::add", "phase": "decode", "calls": 10, "measured_ns": 10},
        {"op": "linear", "phase": "prefill", "calls": 1, "measured_ns": 600},
    ]
    workload = Workload(rows, {"decode": 2_000_000, "prefill": 1})
    assert workload.share_without_kernel(["linear"]) == 0.1
    summary = workload.summary(["linear", "rope"])
    assert "decode: 25.0% of the time in ops has no kernel\n  2.000 ms of wall time" in summary
    assert "25.0%  aten::add\nprefill: 0.0%" in summary
    assert summary.endswith("never calls rope")


def test_the_command_records_a_language_model(tmp_path, capsys):
    transformers = pytest.importorskip("transformers", reason="the command needs transformers")
    config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=8, n_positions=16, vocab_size=32)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    file = tmp_path / "model.jsonl"
    main([str(tmp_path), "--prompt", "4", "--new", "2", "-o", str(file), "--kernels", "linear"])
    rows = [it for it in map(json.loads, file.read_text().splitlines()) if it["op"] == "attention"]
    steps = [(it["phase"], it["tokens"], it["past"], it["calls"]) for it in rows]
    assert steps == [("prefill", 4, 0, 2), ("decode", 1, 4, 2), ("decode", 1, 5, 2)]
    assert "has no kernel" in capsys.readouterr().out
    with pytest.raises(SystemExit):
        main([str(tmp_path), "-o", str(file)])
    assert "the model's 16 positions" in capsys.readouterr().err


def test_importing_opbench_does_not_import_torch():
    code = "import sys, opbench; print('torch' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parents[1])
    assert output.strip() == b"False"
