import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

torch = pytest.importorskip("torch", reason="the recorder needs PyTorch")

from torch.nn import functional  # noqa: E402
from torch.utils._python_dispatch import _get_current_dispatch_mode  # noqa: E402

from opbench.record import Workload, phase, record  # noqa: E402
from opbench.record.__main__ import generate, main  # noqa: E402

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
        assert has(row, op="attention", tokens=tokens, heads=6, kv_heads=6, dim=4, past=past)
    else:
        assert row["op"] == "aten::scaled_dot_product_attention"


def test_grouped_queries_have_fewer_kv_heads():
    q = torch.ones(2, 6, 1, 4)
    k = torch.ones(2, 2, 5, 4)
    row = only_row(lambda: attend(q, k, k, enable_gqa=True))
    assert has(row, op="attention", heads=12, kv_heads=4, past=4)
    one_batch = k[:1]
    row = only_row(lambda: attend(q, one_batch, one_batch, enable_gqa=True))
    assert row["op"] == "aten::scaled_dot_product_attention"


def test_a_users_mapping():
    mappings = {"aten::gelu": lambda it: {"op": "gelu", "n": it.self.numel(), "by": it.approximate}}
    row = only_row(functional.gelu, torch.ones(2, 3), mappings=mappings)
    assert has(row, op="gelu", n=6, by="none")
    with pytest.raises(ValueError, match="must give a key 'op'"):
        only_row(torch.neg, torch.ones(1), mappings={"aten::neg": lambda _: {}})


def rows_of(function, *args, op=None, **options):
    rows = record(function, *args, warmup=0, repeats=1, **options).rows
    return [it for it in rows if op in (None, it["op"])]


def ids_of(function, *args, op, argument):
    """Those of one tensor argument, in the order of the calls."""
    rows = rows_of(function, *args, op=op)
    calls = sorted(call for it in rows for call in zip(it["_order"], it["_tensors"], strict=True))
    return [ids[argument] for _, ids in calls]


FOUR_MIB = torch.ones(1 << 20)


def test_the_order_counts_calls_across_phases():
    def run(x):
        with phase("prefill"):
            x.neg().abs().neg()
        with phase("decode"):
            x.neg()
        torch.arange(2)

    rows = rows_of(run, torch.ones(1))
    assert [it["_order"] for it in rows] == [[0, 2], [1], [3], [4]]
    assert [it["_tensors"] for it in rows] == [[[1], [None]], [[None]], [[1]], [[]]]
    assert [it["_bytes"] for it in rows] == [[4], [4], [4], []]


def test_equal_ids_mean_the_same_memory():
    w, other, fused = torch.ones(4, 4), torch.ones(4, 4), torch.ones(8, 4)

    def run(x):
        for weights in [w, w.T, w.view(16).view(4, 4), other, fused[:4], fused[4:], fused[1:5]]:
            x @ weights
        x @ fused[:4]

    ids = ids_of(run, torch.ones(1, 4), op="linear", argument=1)
    assert [ids.index(it) for it in ids] == [0, 0, 0, 3, 4, 5, 6, 4]
    assert min(ids) > 0


def test_an_activation_gets_an_id_once_enough_else_was_read():
    def run(x):
        y = x + 1
        y[1:].neg()
        # Neither views nor other activations count.
        FOUR_MIB.view(2, -1)
        torch.ones_like(FOUR_MIB).sum()
        FOUR_MIB[: 1 << 19].sum()
        y.neg()
        FOUR_MIB[1 << 19 :].sum()
        y.neg()
        y.add_(1).neg()

    ids = ids_of(run, torch.ones(4), op="aten::neg", argument=0)
    assert [it is None for it in ids] == [True, True, False, True]


def test_a_freed_address_does_not_pass_on_its_id():
    memory = bytearray(16)

    def run():
        for _ in range(3):
            torch.frombuffer(memory, dtype=torch.float32).neg()

    assert len(set(ids_of(run, op="aten::neg", argument=0)) - {None}) == 3


@pytest.mark.parametrize(
    "append",
    [
        lambda cache, at, row: cache.index_copy_(1, torch.tensor([at]), row),
        lambda cache, at, row: cache.__setitem__((slice(None), torch.tensor([at])), row),
        lambda cache, at, row: cache[:, at : at + 1].copy_(row),
    ],
)
def test_a_static_cache_keeps_its_id_when_a_row_is_written(append):
    def run(cache, row):
        for at in range(2):
            append(cache, at, row)
            cache.neg()

    first, second = ids_of(
        run, torch.ones(2, 8, 4), torch.ones(2, 1, 4), op="aten::neg", argument=0
    )
    assert first == second
    assert first is not None


TABLE = torch.ones(100, 8)
PICKS = torch.tensor([1, 2, 3])


@pytest.mark.parametrize(
    ("function", "args", "expected"),
    [
        (torch.add, [TABLE, TABLE[0].expand(100, 8)], [3200, 32]),
        (torch.neg, [TABLE[:, ::2]], [1600]),
        (torch.t, [TABLE], [0]),
        (torch.chunk, [TABLE, 2], [0]),
        (torch.reshape, [TABLE, [-1]], [0]),
        (torch.reshape, [TABLE.T, [-1]], [3200]),
        (torch.zeros_like, [TABLE], [0]),
        (torch.Tensor.type_as, [PICKS, TABLE], [24, 0]),
        (functional.embedding, [PICKS, TABLE], [96, 24]),
        (torch.index_select, [TABLE, 0, PICKS], [96, 24]),
        (torch.Tensor.copy_, [TABLE.clone(), TABLE], [0, 3200]),
        (torch.Tensor.mul_, [TABLE.clone(), TABLE], [3200, 3200]),
        (torch.Tensor.index_add_, [TABLE.clone(), 0, PICKS, TABLE[:3]], [96, 24, 96]),
        (lambda x, y: torch.neg(x, out=y), [TABLE, TABLE.clone()], [3200, 0]),
        (torch.mm, [torch.eye(100).to_sparse(), TABLE], [2000, 3200]),
    ],
)
def test_the_bytes_that_a_call_reads(function, args, expected):
    assert only_row(function, *args)["_bytes"] == expected


class Gate(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(4, 8, bias=False)
        self.register_buffer("scale", torch.ones(8))

    def forward(self, x, power=2):
        return self.up(x).pow(power) * self.scale


def gate_row(call):
    return {"op": "gate", "n": call.self.up.out_features, "power": call.power}


def swish(x, *, beta=1.0):
    return x * torch.sigmoid(beta * x)


def swish_row(call):
    return {"op": "swish", "n": call.x.numel(), "beta": call.beta}


@pytest.mark.parametrize("key", [Gate, "Gate", "G*e", f"{__name__}.Gate"])
def test_a_mapped_module_is_one_call(key):
    first, second = Gate(), Gate()

    def run(x):
        for gate in [first, second, first]:
            gate(x).neg()

    gate, neg = rows_of(run, torch.ones(3, 4), mappings={key: gate_row})
    assert has(gate, op="gate", n=8, power=2, calls=3, dtype="f32", _order=[0, 2, 4])
    assert has(gate, _shapes=[[3, 4], [8, 4], [8]], _bytes=[48, 128, 32], _arguments="power=2")
    assert gate["_tensors"] == [[1, 2, 3], [1, 4, 5], [1, 2, 3]]
    assert has(neg, _order=[1, 3, 5], _tensors=[[None]] * 3)


GLOBAL_GATE = Gate()


@pytest.mark.parametrize("key", [GLOBAL_GATE, "GLOBAL_GATE"])
def test_one_module_can_be_mapped_alone(key):
    other = Gate()
    rows = rows_of(lambda x: [GLOBAL_GATE(x), other(x)], torch.ones(4), mappings={key: gate_row})
    assert [it["op"] for it in rows] == ["gate", "linear", "aten::pow", "aten::mul"]


def test_a_class_maps_only_the_subclasses_that_keep_its_forward():
    class Same(Gate):
        pass

    class Other(Gate):
        def forward(self, x):
            return x.neg()

    assert only_row(Same(), torch.ones(4), mappings={Gate: gate_row})["op"] == "gate"
    assert only_row(Other(), torch.ones(4), mappings={Gate: gate_row})["op"] == "aten::neg"


@pytest.mark.parametrize("key", [swish, "swish"])
def test_a_mapped_function_is_one_call(key):
    x = torch.ones(6)
    row = only_row(lambda: swish(x=x, beta=2.0), mappings={key: swish_row})
    assert has(row, op="swish", n=6, beta=2.0, _shapes=[[6]], _bytes=[24], _tensors=[[1]])
    assert has(only_row(swish, x, mappings={key: swish_row}), op="swish", beta=1.0)


def test_a_call_that_its_mapper_declines_appears_as_its_parts():
    gate = Gate()
    mappings = {Gate: lambda call: gate_row(call) if call.power == 2 else None}
    rows = rows_of(lambda x: [gate(x, 3), gate(x)], torch.ones(4), mappings=mappings)
    assert [it["op"] for it in rows] == ["linear", "aten::pow", "aten::mul", "gate"]


def test_a_mapped_call_is_timed_with_the_hook_off():
    hooked = []

    class Outer(Gate):
        def forward(self, x):
            hooked.append(_get_current_dispatch_mode() is not None)
            time.sleep(0.01)
            return swish(x)

    mappings = {Outer: lambda _: {"op": "outer"}, swish: swish_row}
    (row,) = record(Outer(), torch.ones(4), warmup=0, repeats=2, mappings=mappings).rows
    assert row["op"] == "outer"
    assert row["measured_ns"] >= 10e6
    # Only the untimed run that describes the calls looks inside.
    assert hooked == [True, False, False, False, False]


def test_a_mapped_module_reads_what_its_work_reads():
    class Outside(torch.nn.Module):
        def forward(self, x):
            return torch.from_numpy(x.numpy() + 1)

    mappings = {"Embedding": lambda _: {"op": "lookup"}, Outside: lambda _: {"op": "outside"}}
    assert only_row(torch.nn.Embedding(100, 8), PICKS, mappings=mappings)["_bytes"] == [24, 96]
    outside, neg = rows_of(lambda: Outside()(TABLE).neg(), mappings=mappings)
    assert outside["_bytes"] == [3200]
    assert neg["_tensors"] == [[None]]


def test_a_mapped_call_on_another_thread_is_not_seen():
    def run(x):
        thread = threading.Thread(target=swish, args=[x])
        thread.start()
        thread.join()
        x.neg()

    assert only_row(run, torch.ones(1), mappings={swish: swish_row})["op"] == "aten::neg"


@pytest.mark.parametrize("failing_run", [0, 2])
def test_patches_are_undone_after_an_exception(failing_run):
    originals = [swish, torch.nn.Module.__call__]
    seen = []

    def run(x):
        seen.append(swish)
        swish(x, beta=1.0 if len(seen) <= failing_run else None)

    with pytest.raises(TypeError, match="NoneType"):
        rows_of(run, torch.ones(1), mappings={swish: swish_row})
    assert seen[-1] is not originals[0]
    assert [swish, torch.nn.Module.__call__] == originals
    assert seen[-1](torch.zeros(1)) == 0


def test_a_key_that_cannot_be_mapped_is_refused():
    def local(x):
        return x.neg()

    with pytest.raises(ValueError, match="not a global of any module"):
        rows_of(local, torch.ones(1), mappings={local: swish_row})
    with pytest.raises(TypeError, match="aten::gelu"):
        rows_of(local, torch.ones(1), mappings={torch.neg: swish_row})


def tiny_model(family="Llama", **options):
    transformers = pytest.importorskip("transformers", reason="the models need transformers")
    sizes = {"hidden_size": 48, "intermediate_size": 40, "vocab_size": 32, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 8}
    config = getattr(transformers, f"{family}Config")(**sizes, **heads, pad_token_id=0, **options)
    return getattr(transformers, f"{family}ForCausalLM")(config).eval()


def parameters(row):
    common = {"op", "phase", "calls", "measured_ns", "dtype"}
    return {key: it for key, it in row.items() if key not in common and key[0] != "_"}


PROMPT = torch.arange(5)[None]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
def test_a_llama_has_the_ops_of_the_example(attention, dtype):
    model = tiny_model(rope_theta=500.0, rms_norm_eps=1e-5, attn_implementation=attention)
    rows = rows_of(generate, model.to(dtype), PROMPT, 2)

    def called(op):
        return [(it["calls"], parameters(it)) for it in rows if it["op"] == op]

    norm = {"width": 48, "eps": 1e-5}
    assert called("rms_norm") == [(5, norm | {"tokens": 5}), (10, norm | {"tokens": 1})]
    steps = [{"tokens": 5, "past": 0}, {"tokens": 1, "past": 5}, {"tokens": 1, "past": 6}]
    assert called("rope") == [(2, it | {"heads": 8, "dim": 8, "base": 500.0}) for it in steps]
    assert called("attention") == [(2, it | {"heads": 6, "kv_heads": 2, "dim": 8}) for it in steps]
    assert not {"aten::rsqrt", "aten::neg", "softmax"} & {it["op"] for it in rows}
    order = sorted(position for it in rows for position in it["_order"])
    assert order == list(range(sum(it["calls"] for it in rows)))


def test_each_step_of_a_llama_uses_the_same_weights():
    model = tiny_model(tie_word_embeddings=True)
    weights = ids_of(generate, model, PROMPT, 2, op="linear", argument=1)
    assert len(set(weights) - {None}) == 2 * 7 + 1
    assert weights == weights[:15] * 3
    assert ids_of(generate, model, PROMPT, 2, op="aten::embedding", argument=0) == weights[14::15]
    assert set(ids_of(generate, model, PROMPT, 2, op="linear", argument=0)) == {None}


@pytest.mark.parametrize("tokens", [1, 5])
def test_attention_that_repeats_its_keys_is_still_grouped(tokens):
    # With a mask, transformers does not use `enable_gqa`.
    mask = torch.ones(1, 1, tokens, tokens, dtype=torch.bool).tril()
    model = tiny_model()
    (row,) = rows_of(lambda: model(PROMPT[:, :tokens], attention_mask=mask), op="attention")
    assert has(row, calls=2, tokens=tokens, heads=6, kv_heads=2, past=0)
    assert row["_source"].endswith("sdpa_attention_forward")
    assert row["_shapes"][:3] == [[1, 6, tokens, 8], [1, 2, tokens, 8], [1, 2, tokens, 8]]


@pytest.mark.parametrize(
    ("family", "options", "expected"),
    [
        ("Qwen3", {}, {"rms_norm", "rope", "attention"}),
        ("Gemma", {}, {"rms_norm", "rope", "attention"}),
        # It caps its scores.
        (
            "Gemma2",
            {"attn_implementation": "eager", "query_pre_attn_scalar": 8},
            {"rms_norm", "rope"},
        ),
        # It turns neighbouring elements, and has a layer norm.
        ("Cohere", {}, {"attention"}),
        # It turns only a part of each head.
        ("Phi3", {"partial_rotary_factor": 0.5}, {"rms_norm", "attention"}),
    ],
)
def test_other_models_are_mapped_where_their_maths_matches(family, options, expected):
    ops = {it["op"] for it in rows_of(tiny_model(family, **options), PROMPT)}
    assert ops & {"rms_norm", "rope", "attention"} == expected


def test_a_norm_with_the_name_but_other_maths_is_not_mapped():
    norm = tiny_model().model.norm
    x = torch.ones(2, 48)
    assert only_row(norm, x)["op"] == "rms_norm"
    norm.forward = lambda x: functional.layer_norm(x, [48], norm.weight)
    assert only_row(norm, x)["op"] == "layer_norm"


def test_a_users_mapping_overrides_a_built_in_one():
    ops = {it["op"] for it in rows_of(tiny_model(), PROMPT, mappings={"*RMSNorm": lambda _: None})}
    assert ops & {"rms_norm", "aten::rsqrt", "rope"} == {"aten::rsqrt", "rope"}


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
