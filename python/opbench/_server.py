"""The peer's side of the protocol: one JSON object a line, on the standard streams."""

import gc
import json
import os
import select
import stat
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from ._case import Case
from ._clocks import release_device_memory
from ._cuda import has_faulted
from ._memory import StrayWrite
from ._registry import CONTENDERS, Skip
from ._results import save

PROTOCOL = 1
# How long an orderly exit may take once the run has gone.
GRACE_SECONDS = 0.5

Message = dict[str, Any]


def serve() -> None:
    """Offers the registered functions to the run that started this process, until it ends."""
    requests, replies = _take_streams()
    threading.Thread(target=_exit_on_hang_up, args=[requests.fileno()], daemon=True).start()

    def send(message: Message) -> None:
        sys.stdout.flush()
        replies.write(json.dumps(message).encode() + b"\n")
        replies.flush()

    cases: dict[str, Case] = {}
    offers = [
        {"op": op, "name": name, "device": device, "packed": contender.packed}
        for (op, name, device), contender in CONTENDERS.items()
    ]
    try:
        send({"type": "hello", "protocol": PROTOCOL, "contenders": offers})
        for line in requests:
            send(reply := _reply(line, cases))
            if reply.get("fatal"):
                # A library's own clean-up could hang on the ruined context.
                os._exit(1)
    except ConnectionError:
        pass  # The run has ended in the middle of a request.


def _take_streams() -> tuple[BinaryIO, BinaryIO]:
    """The streams of the requests and of the replies."""
    if stat.S_ISSOCK(os.fstat(0).st_mode):
        replies = os.dup(0)
    elif os.environ.get("OPBENCH_PIPES"):
        # A relay such as `docker run -i` gives a pipe for each way. Prints must stay out of them.
        replies = os.dup(1)
        os.dup2(2, 1)
    else:
        sys.exit('This is a peer of opbench. Start it with: cargo bench -- --peer "COMMAND"')
    requests = os.dup(0)
    # Nothing that a function reads or starts may take a request.
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    return open(requests, "rb"), open(replies, "wb")


def _exit_on_hang_up(requests: int) -> None:
    poll = select.poll()
    poll.register(requests, select.POLLHUP)
    poll.poll()
    time.sleep(GRACE_SECONDS)
    os._exit(0)


def _reply(line: bytes, cases: dict[str, Case]) -> Message:
    try:
        return _handle(json.loads(line), cases)
    except (Skip, NotImplementedError) as skip:
        return {"type": "skipped", "reason": str(skip)}
    except StrayWrite as error:
        return {"type": "failed", "reason": str(error), "stray_write": True}
    except Exception as error:
        reply: Message = {"type": "failed", "reason": _describe(error)}
        return reply | {"fatal": True} if has_faulted() else reply


def _handle(request: Message, cases: dict[str, Case]) -> Message:
    match request:
        case {"type": "load", "id": case_id, "folder": folder}:
            cases.pop(case_id, None)
            cases[case_id] = Case(Path(folder), request.get("fill", 0))
        case {"id": case_id} if case_id not in cases:
            raise LookupError(f"{case_id} is not loaded")
        case {"type": "answer", "id": case_id, "folder": folder}:
            results = enumerate(cases[case_id].answer())
            Path(folder).mkdir(parents=True, exist_ok=True)
            files = [save(Path(folder, f"answer_{at}"), tensor) for at, tensor in results]
            return {"type": "answer", "files": [str(file.absolute()) for file in files]}
        case {"type": "sample", "id": case_id, "lead_in": lead_in, "calls": calls}:
            singly, feed = request.get("singly", False), request.get("feed")
            with _no_collections():
                return {"type": "time", **cases[case_id].sample(lead_in, calls, singly, feed)}
        case {"type": "feed", "id": case_id}:
            cases[case_id].add_feed(request)
        case {"type": "perform", "calls": calls}:
            with _no_collections():
                return {"type": "times", "ns": [_perform(call, cases) for call in calls]}
        case {"type": "refill", "id": case_id, "folder": folder, "input": name}:
            cases[case_id].refill(Path(folder), name)
        case {"type": "set_up", "id": case_id}:
            cases[case_id].set_up()
        case {"type": "spoil", "id": case_id}:
            cases[case_id].spoil(request.get("at"))
        case {"type": "close"}:
            cases.clear()
            release_device_memory()
        case _:
            raise ValueError(f"unknown request {request}")
    return {"type": "done"}


def _perform(call: Message, cases: dict[str, Case]) -> float:
    return cases[call["id"]].perform(call["feed"], call["layer"], call["traffic"])


@contextmanager
def _no_collections() -> Iterator[None]:
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _describe(error: Exception) -> str:
    """The error, and the first line outside this package that led to it."""
    text = f"{type(error).__name__}: {error}"
    for frame in traceback.extract_tb(error.__traceback__):
        if (file := Path(frame.filename)).parent != Path(__file__).parent:
            return f"{text} ({file.name}:{frame.lineno})"
    return text
