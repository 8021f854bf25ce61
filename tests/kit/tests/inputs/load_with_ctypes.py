"""Loads an offloading library into a process that has no OpenMP runtime of its own."""

import _ctypes
import ctypes
import sys

for mode in (ctypes.RTLD_LOCAL, ctypes.RTLD_LOCAL, ctypes.RTLD_GLOBAL):
    library = ctypes.CDLL(sys.argv[1], mode)
    assert [library.counter_next(), library.counter_next()] == [101, 102]
    _ctypes.dlclose(library._handle)
print("counted on the device")
