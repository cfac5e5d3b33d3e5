#!/usr/bin/env bash
# Runs the engine's tests on AArch64, under emulation. Further arguments go to pytest.
# Usage: aarch64.sh WORK_FOLDER. Needs micromamba, uv, and Debian's qemu-user and libc6-arm64-cross.
# UV_TORCH_BACKEND=cpu saves fetching CUDA.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
python=$(realpath -m "$1")/python system=$(realpath -m "$1")/system

if [[ ! -e $python/ready ]]; then
    micromamba create -qy -p "$python" --platform linux-aarch64 -c conda-forge python=3.14
    uv pip install -q --target "$python/lib/python3.14/site-packages" --python-version 3.14 \
        --python-platform aarch64-manylinux_2_28 "${root}[train,test]"
    touch "$python/ready"
fi
# qemu looks here first. PyTorch crashes on the host's description of its CPUs.
mkdir -p "$system/proc"
ln -sfn /usr/aarch64-linux-gnu/lib "$system/lib"
for ((cpu = 0; cpu < $(nproc --all); cpu++)); do
    printf '%s\t: %s\n' processor $cpu Features 'fp asimd' 'CPU implementer' 0x41 \
        'CPU architecture' 8 'CPU variant' 0x3 'CPU part' 0xd0c 'CPU revision' 1
    echo
done >"$system/proc/cpuinfo"

cd "$root"
qemu-aarch64 -L "$system" -cpu neoverse-n1 \
    "$python/bin/python3.14" -m pytest tests/engine "${@:2}"
