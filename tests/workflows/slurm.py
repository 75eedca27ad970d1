"""A Slurm cluster of one node on loopback, with all its files in one folder."""

import getpass
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

PATIENCE_SECONDS = 600
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
ProctrackType=proctrack/linuxproc
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=1
PartitionName=all Nodes=node Default=YES
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_until(holds: Callable[[], bool], what: str, seconds: float = PATIENCE_SECONDS) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.2)


def ask(environment: dict[str, str], *command: str) -> str:
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


@contextmanager
def cluster(folder: Path) -> Iterator[dict[str, str]]:
    """Gives the environment for its commands. `jobs.txt` in the folder lists the jobs that end."""
    folder.chmod(0o755)
    for name in ("state", "spool"):
        (folder / name).mkdir()
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(secrets.token_bytes(128))
    ports, user = [free_port(), free_port()], getpass.getuser()
    text = CONFIGURATION.format(host="localhost", ports=ports, user=user, folder=folder)
    (folder / "slurm.conf").write_text(text)
    path = f"{os.environ['PATH']}:/usr/sbin"
    environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}
    files = [f"--{it}-file={folder}/munge.{it}" for it in ("key", "pid", "seed")]
    with ExitStack() as daemons:

        def start(*command: str) -> None:
            log = daemons.enter_context((folder / f"{command[0]}.log").open("w"))
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
            daemons.enter_context(process)
            daemons.callback(process.terminate)

        try:
            start("munged", "--foreground", f"--socket={folder}/munge.socket", *files)
            wait_until((folder / "munge.socket").exists, "munged", 60)
            start("slurmctld", "-D")
            start("slurmd", "-D", "-N", "node")
            wait_until(lambda: ask(environment, "sinfo", "-ho%t") == "idle", "the node", 60)
            yield environment
        except BaseException:
            print(*(log.read_text() for log in folder.glob("*.log")), sep="\n")
            raise
