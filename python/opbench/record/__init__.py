"""Records the ops that a PyTorch model calls, as a workload file for `--workload`.

    from opbench.record import record

    workload = record(model, x)
    workload.write("model.jsonl")
    print(workload.summary(kernels=["linear"]))

`python -m opbench.record` does this for a causal language model from Hugging Face.
"""

from ._mappings import MAPPINGS, Mapper
from ._phases import phase
from ._recorder import record
from ._workload import Workload

__all__ = ["MAPPINGS", "Mapper", "Workload", "phase", "record"]
