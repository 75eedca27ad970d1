#!/bin/bash
# Usage: scripts/gpu-bundle.sh FOLDER [CARGO_FLAG]...
#
# Fills FOLDER with all that a GPU host needs to run gpu-check.py. The flags default to --release.
set -euo pipefail
[[ $# -gt 0 && $1 != -* ]] || { echo "usage: $0 FOLDER [CARGO_FLAG]..." >&2; exit 2; }
bundle=$(realpath -m "$1")
shift
cd "$(dirname "$0")/.."

built=$(cargo test --locked --workspace --test cuda --test gpu --bench ops --no-run \
    --message-format json-render-diagnostics "${@:---release}")
mkdir -p "$bundle/bin"
for name in cuda gpu ops; do
    program=$(sed -n "s|.*\"executable\":\"\([^\"]*/$name-[0-9a-f]*\)\".*|\1|p" <<<"$built")
    strip --strip-debug -o "$bundle/bin/$name" "$program"
done
cp scripts/gpu-check.py scripts/gpu_session.py "$bundle"
tar --create --exclude __pycache__ python/opbench benches/data | tar --extract --directory "$bundle"
echo "Copy $bundle to the GPU host, and there run: python3 gpu-check.py"
