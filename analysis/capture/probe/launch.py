"""Launches one empty kernel through the CUDA driver, for ncu to read a counter from."""

import ctypes
import sys

PTX: bytes = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry gpudiag_probe() { ret; }
"""


def main() -> None:
    driver: ctypes.CDLL = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        status: int = getattr(driver, name)(*arguments)
        if status != 0:
            sys.exit(f"{name} failed with CUDA error {status}")

    device = ctypes.c_int()
    context = ctypes.c_void_p()
    module = ctypes.c_void_p()
    kernel = ctypes.c_void_p()
    grid = (1, 1, 1)
    block = (32, 1, 1)
    shared_bytes = 0

    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", ctypes.byref(module), PTX)
    call("cuModuleGetFunction", ctypes.byref(kernel), module, b"gpudiag_probe")
    call("cuLaunchKernel", kernel, *grid, *block, shared_bytes, None, None, None)
    call("cuCtxSynchronize")


if __name__ == "__main__":
    main()
