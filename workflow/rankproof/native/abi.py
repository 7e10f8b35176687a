"""The structures and codes of kernels/include/rankproof."""

from ctypes import CFUNCTYPE, POINTER, Structure, c_double, c_int32, c_uint64, c_void_p

from rankproof.model.calls.collectives import COLLECTIVES
from rankproof.model.calls.dtypes import DTYPES, OPS, OTHER_DTYPES

ABI_VERSION = 1

COLLECTIVE_CODES = {name: code for code, name in enumerate(COLLECTIVES)}
ALGORITHM_CODES = {name: code for code, name in enumerate(("auto", "put", "get", "ring", "one_shot", "two_shot"))}
DTYPE_CODES = {name: code for code, name in (*enumerate(DTYPES), *enumerate(OTHER_DTYPES, start=64))}
OP_CODES = {name: code for code, name in enumerate(("", *OPS), start=-1)}
REGISTERED, IN_PLACE, PERSISTENT = 1, 2, 4
TO_LIBRARY, FROM_LIBRARY = 0, 1

AllGatherCallback = CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, c_uint64)
BarrierCallback = CFUNCTYPE(c_int32, c_void_p)


class Bootstrap(Structure):
    _fields_ = (
        ("rank", c_int32),
        ("size", c_int32),
        ("context", c_void_p),
        ("all_gather", AllGatherCallback),
        ("barrier", BarrierCallback),
    )


class Options(Structure):
    _fields_ = (("timeout_s", c_double), ("local_rank", c_int32), ("threads", c_int32), ("staging_bytes", c_uint64))


class Call(Structure):
    _fields_ = (
        ("collective", c_int32),
        ("algorithm", c_int32),
        ("dtype", c_int32),
        ("op", c_int32),
        ("root", c_int32),
        ("flags", c_int32),
        ("send_to", c_int32),
        ("recv_from", c_int32),
        ("send", c_void_p),
        ("recv", c_void_p),
        ("count", c_uint64),
        ("send_counts", POINTER(c_uint64)),
        ("recv_counts", POINTER(c_uint64)),
    )


class Timing(Structure):
    _fields_ = (("wait_us", c_double), ("run_us", c_double))
