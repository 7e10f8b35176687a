"""NCCL through its C API."""

import ctypes

from rankproof.backends.cuda import CudaBackend
from rankproof.backends.memory import Memory
from rankproof.model.case import Case
from rankproof.model.site.machine import mapped_libraries
from rankproof.native.kernels import KernelComm

_FIRST_WITH_FP8 = 90


class NcclCBackend(CudaBackend):
    def describe(self) -> dict[str, str]:
        """The NCCL that was loaded, which LD_LIBRARY_PATH can make another than the one built against."""
        code = ctypes.c_int()
        self.library.c.ncclGetVersion(ctypes.byref(code))
        path = next((path for path in mapped_libraries() if "/libnccl.so" in path), str(self.library.path))
        return {"library": f"NCCL {code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}", "path": path}


class NcclNativeBackend(NcclCBackend):
    def allocate(self, comm: KernelComm, case: Case, size_bytes: int) -> Memory:
        self.library.c.rp_nccl_register_buffers(comm.handle, case.buffers == "registered")
        return super().allocate(comm, case, size_bytes)

    def unsupported(self, case: Case) -> str | None:
        if case.op and case.dtype.startswith("float8") and int(case.soc.removeprefix("sm_")) < _FIRST_WITH_FP8:
            return f"NCCL reduces fp8 from sm_{_FIRST_WITH_FP8}"
        return None
