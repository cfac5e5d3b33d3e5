#!/usr/bin/env bash
# Runs enhance, stream and two steps of train on Windows' Python, under Wine.
# Usage: windows.sh WORK_FOLDER. Needs wine, binutils, micromamba and uv, on x86-64 Linux.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
mkdir -p "$1" && cd "$1"
export WINEPREFIX=$PWD/wine WINEDEBUG=-all

if [[ ! -e python/ready ]]; then
    micromamba create -qy -p "$PWD/python" --platform win-64 -c conda-forge python=3.14
    uv pip install -q --target python/Lib/site-packages --python-version 3.14 \
        --python-platform x86_64-pc-windows-msvc "${root}[train]"
    wine winecfg -v win10
    # Wine 8 lacks what `platform` asks of WMI, and the random numbers that Rust asks for.
    rm python/DLLs/_wmi.pyd
    printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >prng.def
    ld -m i386pep --shared -e 0 prng.def -o python/bcryptprimitives.dll
    touch python/ready
fi
# NumPy needs more of the C runtime than Wine has, and OpenMP more of NUMA.
export WINEDLLOVERRIDES=ucrtbase=n,b KMP_AFFINITY=disabled PYTHONPATH=Z:$root SECLI_CACHE=Z:$PWD/cache
secli='python\python.exe -m secli'
# Under Wine, Python cannot take a file of Linux's as a standard stream, so cmd does the redirecting.
run() { wine cmd /c "$*" </dev/null 2>&1 | cat; }

rm -rf sample && cp -R "$root/recipes/sample" sample
run "$secli enhance sample/noisy -o sample/enhanced"
run "$secli enhance sample/noisy/sample.flac -o sample/noisy.wav --limit-db 0"
run "$secli stream < sample/noisy.wav > sample/live.wav"
[[ $(wc -c <sample/live.wav) == $(wc -c <sample/noisy.wav) ]]
run "$secli train default --speech sample/clean --noise sample/noise --steps 2 -o sample/run" \
    "--set data.batch=2 --set data.seconds=1"
