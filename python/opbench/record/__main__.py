"""Records a causal language model from Hugging Face, on the CPU."""

import argparse
import inspect
from pathlib import Path
from typing import Any

import torch

from . import phase, record

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


def generate(model: Any, prompt: torch.Tensor, new: int) -> None:
    """One pass over the prompt, then `new` greedy steps of one token with the model's cache."""
    parameters = inspect.signature(model.forward).parameters
    # Later releases of transformers renamed the argument and the output's field.
    cache = "cache" if "cache" in parameters else "past_key_values"
    options: dict[str, Any] = {"use_cache": True}
    # Generation needs the scores of the last token only.
    if "logits_to_keep" in parameters:
        options["logits_to_keep"] = 1
    with phase("prefill"):
        output = model(prompt, **options)
        token = output.logits[:, -1:].argmax(-1)
    with phase("decode"):
        for _ in range(new):
            output = model(token, **{cache: output[cache]}, **options)
            token = output.logits[:, -1:].argmax(-1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m opbench.record", description=__doc__)
    add = parser.add_argument
    add("model", help="a model's name on the hub, or its folder")
    add("-o", "--output", type=Path, required=True, help="the .jsonl file to write")
    add("--prompt", type=int, default=128, help="tokens in the prompt (default: 128)")
    add("--new", type=int, default=8, help="decode steps (default: 8)")
    add("--kernels", default="", help="the ops that you have kernels for, with commas between")
    add("--dtype", choices=DTYPES, default="f32", help="the weights' type (default: f32)")
    add("--repeats", type=int, default=5, help="timed runs (default: 5)")
    add("--threads", type=int, help="PyTorch's threads (default: its own choice)")
    return parser


def main(argv: list[str] | None = None) -> None:
    parser = _parser()
    args = parser.parse_args(argv)
    for name, least in {"prompt": 1, "new": 0, "repeats": 1, "threads": 1}.items():
        if (value := getattr(args, name)) is not None and value < least:
            parser.error(f"--{name} must be at least {least}")
    if args.output.suffix != ".jsonl" or not args.output.parent.is_dir():
        parser.error("--output must be a .jsonl file in a folder that exists")
    try:
        from transformers import AutoModelForCausalLM
    except ImportError as error:
        parser.error(f"{error}; run `pip install transformers`")
    try:
        model = AutoModelForCausalLM.from_pretrained(args.model, dtype=DTYPES[args.dtype]).eval()
    except (OSError, ValueError) as error:
        parser.error(f"cannot load {args.model}: {error}")
    positions = getattr(model.config, "max_position_embeddings", None)
    if positions and args.prompt + args.new > positions:
        parser.error(f"--prompt and --new add up to more than the model's {positions} positions")

    if args.threads:
        torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    prompt = torch.randint(model.get_input_embeddings().num_embeddings, (1, args.prompt))
    workload = record(generate, model, prompt, args.new, repeats=args.repeats)
    workload.write(args.output)
    print(workload.summary(args.kernels.replace(",", " ").split()))
    print(f"Wrote {len(workload.rows)} rows to {args.output}")


if __name__ == "__main__":
    main()
