#!/usr/bin/env bash
# The job sees exactly its GPUs, and CUDA can use them.
set -euo pipefail

nvidia-smi
nvidia-smi topo -m
python3 - <<'PYTHON'
import ctypes, os, sys

cuda, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
if error := cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
    sys.exit(f"CUDA does not start: error {error}")
if count.value != int(os.environ["GPUS"]):
    sys.exit(f"CUDA sees {count.value} GPUs, expected {os.environ['GPUS']}")
PYTHON
