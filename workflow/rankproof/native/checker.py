"""The checker: fills inputs, poisons outputs and verifies them, by address."""

import ctypes
from ctypes import POINTER, c_uint64, c_void_p
from pathlib import Path

from rankproof.model.dtypes import DATA_KINDS
from rankproof.native import abi
from rankproof.native.kernels import KernelComm, KernelError, KernelLibrary


def make_data(
    dtype: str, op: str, ranks: int, *, kind: str = "exact", seed: int = 0, iteration: int = 0, threads: int = 1
) -> abi.Data:
    return abi.Data(seed, iteration, DATA_KINDS.index(kind), abi.DTYPE_CODES[dtype], abi.OP_CODES[op], ranks, threads)


class Checker:
    """The `check` library, or a device library that exports the same fill and verify functions."""

    def __init__(self, path: Path) -> None:
        self.c = ctypes.CDLL(str(path))
        if (version := self.c.rp_check_abi_version()) != abi.ABI_VERSION:
            raise KernelError(f"{path} has interface version {version}, not {abi.ABI_VERSION}")
        arguments: list[type] = [POINTER(abi.Data), POINTER(abi.Span), c_void_p]
        self.c.rp_check_fill.argtypes = self.c.rp_check_poison.argtypes = arguments
        self.c.rp_check_verify.argtypes = [*arguments, POINTER(abi.CheckResult)]

    def fill(self, data: abi.Data, span: abi.Span, address: int) -> None:
        self._check(self.c.rp_check_fill(data, span, address))

    def poison(self, data: abi.Data, span: abi.Span, address: int) -> None:
        self._check(self.c.rp_check_poison(data, span, address))

    def verify(self, data: abi.Data, span: abi.Span, address: int) -> abi.CheckResult:
        verdict = abi.CheckResult()
        self._check(self.c.rp_check_verify(data, span, address, verdict))
        return verdict

    def iterations_to_cover(self, data: abi.Data, count: int) -> int:
        self.c.rp_check_iterations_to_cover.restype = c_uint64
        return int(self.c.rp_check_iterations_to_cover(ctypes.byref(data), c_uint64(count)))

    def sees_dropped_rank(self, data: abi.Data) -> bool:
        return bool(self.c.rp_check_sees_dropped_rank(ctypes.byref(data)))

    def _check(self, status: int) -> None:
        if status:
            reason = ""
            if last_error := getattr(self.c, "rp_last_error", None):  # only a device library has it
                last_error.restype = ctypes.c_char_p
                reason = f": {last_error().decode(errors='replace')}"
            raise KernelError(f"the checker failed with status {status}{reason}")


class BorrowingChecker(Checker):
    """That of a GPU library, for memory that another library allocated on the rank's GPU."""

    def __init__(self, path: Path, local_rank: int, timeout_s: float) -> None:
        super().__init__(path)
        alone = KernelComm(KernelLibrary(path), 0, 1, lambda own: [own], timeout_s=timeout_s, local_rank=local_rank)
        self._comm = alone

    def borrow(self, address: int, size_bytes: int) -> None:
        """In place of the memory that it had borrowed before."""
        self._check(self.c.rp_gpu_borrow(self._comm.handle, c_void_p(address), c_uint64(size_bytes)))
