"""Compiles CUDA sources with the real NVRTC, and with g++ for the stand-in driver.

compile.py BUILD module FILE NAME [OPTION]...   prints the path of FILE's library, or a log
compile.py BUILD check FILE...                  compiles each .cu after the .cuh files, strictly
"""

import ctypes
import fcntl
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

TOOLS = ("compile.py", "device.h", "block.h", "include/cuda_fp16.h")

SANITIZERS = {
    "none": [],
    "address": ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"],
    "thread": ["-fsanitize=thread"],
}

# What `device.h` cannot say with a macro. No rule adds a line, so reports name the source's own.
REWRITES = [
    (
        r"extern\s+__shared__\s+(?:__align__\(\w+\)\s+)?([^;\[]+?)\s+(\w+)\[\];",
        r"\1*& \2 = reinterpret_cast<\1*&>(standin::dynamic_shared);",
    ),
    (
        r"(__shared__\s[^;]*?(\w+)(?:\[[^;\]]*\])*;)",
        r"\1 const bool \2_declared = standin::declare_shared(&\2, sizeof \2);",
    ),
    (
        r'asm\s+volatile\s*\("mov\.u64 %0, %%globaltimer;"\s*:\s*"=l"\((\w+)\)\);',
        r"\1 = standin::nanoseconds();",
    ),
    (
        r'asm\("cvt\.f32\.f16 %0, %1;" : "=f"\((\S+)\) : "h"\((\S+)\)\);',
        r"\1 = __builtin_bit_cast(standin::Half, \2);",
    ),
    (
        r'asm\("cvt\.rn\.f16\.f32 %0, %1;" : "=h"\((\S+)\) : "f"\((\S+)\)\);',
        r"\1 = __builtin_bit_cast(unsigned short, standin::Half(\2));",
    ),
]


def run_nvrtc(build: Path, source: str, name: str, options: list[str]) -> tuple[str, str]:
    """Compiles to machine code and returns the PTX and the log, or exits with the log."""
    folder = build / "nvrtc/nvidia/cu13/lib"
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so.*"))))
    nvrtc = ctypes.CDLL(str(folder / "libnvrtc.so.13"))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), name.encode(), 0, None, None)
    argv = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), argv)

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value + 1)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    if failed:
        sys.exit(fetch("ProgramLog"))
    return fetch("PTX"), fetch("ProgramLog")


def resources(kernel: str, log: str) -> list[str]:
    """A kernel's registers, local bytes and static shared bytes, from the log of `ptxas -v`."""
    part = log.partition(f"Compiling entry function '{kernel}'")[2].partition("Compiling entry")[0]
    patterns = (r"Used (\d+) registers", r"(\d+) bytes stack frame", r"(\d+) bytes smem")
    return [found[1] if (found := re.search(it, part)) else "0" for it in patterns]


def translate(source: str, name: str, ptx: str, log: str) -> str:
    """The source as C++, which exports each `extern "C"` kernel that NVRTC found in it."""
    for pattern, replacement in REWRITES:
        source = re.sub(pattern, replacement, source)
    lines = ['#include "device.h"', f'#line 1 "{name}"', source]
    for kernel, header in re.findall(r"\.entry (?!_Z)(\w+)([^{]*)", ptx):
        bound = re.search(r"\.maxntid (\d+)", header)
        numbers = ", ".join([bound[1] if bound else "1024", *resources(kernel, log)])
        lines.append(
            f'extern "C" const standin::Kernel standin_{kernel} = '
            f"standin::Export<{kernel}>::with({numbers});"
        )
    return "\n".join(lines)


def build_module(build: Path, source: str, name: str, options: list[str]) -> Path:
    """The library for a source, from the cache if it is there."""
    flags = SANITIZERS[os.environ.get("CUDA_STANDIN_SANITIZER", "none")]
    tools = [(HERE / file).read_text() for file in TOOLS]
    key = hashlib.sha256(repr((source, options, flags, tools)).encode()).hexdigest()[:24]
    library = build / "modules" / f"{key}.so"
    library.parent.mkdir(exist_ok=True)
    with library.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if library.exists():
            return library
        ptx, log = run_nvrtc(build, source, name, [*options, "--ptxas-options=-v"])
        partial = library.with_suffix(".partial")
        # -Bsymbolic keeps a kernel named like a function of libc, such as `sync`, its own.
        command = ["g++", "-std=c++17", "-O1", "-g1", "-w", "-fno-strict-aliasing", "-fPIC"]
        command += ["-fno-gnu-unique", "-shared", "-Wl,-Bsymbolic", *flags, f"-I{HERE}"]
        command += [f"-I{HERE / 'include'}", *(it for it in options if it.startswith("-D"))]
        command += ["-o", str(partial), "-xc++", "-", f"-L{build / 'lib'}", "-lcuda"]
        text = translate(source, name, ptx, log)
        result = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
        if result.returncode:
            sys.exit(f"NVRTC takes this source, but the stand-in does not:\n{result.stderr}")
        return partial.rename(library)


def check(build: Path, files: list[Path]) -> None:
    """Fails on a warning, and on a kernel that keeps anything in local memory."""
    headers = "".join(file.read_text() for file in files if file.suffix == ".cuh")
    for file in (file for file in files if file.suffix == ".cu"):
        source = f'{headers}#line 1 "{file}"\n{file.read_text()}'
        for architecture in ("sm_80", "sm_90"):
            options = [f"--gpu-architecture={architecture}", "--std=c++17", "-default-device"]
            _, log = run_nvrtc(build, source, file.name, [*options, "--ptxas-options=-v"])
            registers = [int(count) for count in re.findall(r"Used (\d+) registers", log)]
            if not registers or re.search(r"warning|\b[1-9]\d* bytes (stack frame|spill)", log):
                sys.exit(f"{file} for {architecture}:\n{log}")
            print(f"{file} {architecture}: {len(registers)} kernels, {max(registers)} registers")


def main() -> None:
    match sys.argv[1:]:
        case [build, "module", file, name, *options]:
            print(build_module(Path(build), Path(file).read_text(), name, options), end="")
        case [build, "check", *files] if files:
            check(Path(build), [Path(file) for file in files])
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
