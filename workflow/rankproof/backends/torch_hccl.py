"""HCCL, through torch_npu. Its limits are those of torch_npu's ProcessGroupHCCL.cpp and of HCCL's API reference."""

import importlib
from functools import cached_property
from importlib.metadata import version

import torch

from rankproof.backends.torch import TorchBackend
from rankproof.backends.torch_calls import Traits
from rankproof.model.calls.dtypes import is_float
from rankproof.model.case import Case
from rankproof.toolchain.ascend import Cann, find_cann, is_a5

# uint8 is not among them, but torch_npu widens it for all_reduce and reduce.
_REDUCED_DTYPES = ("int8", "int32", "int64", "float16", "bfloat16", "float32")


class HcclBackend(TorchBackend):
    device_type = "npu"
    library_files = ("libhccl.",)
    traits = Traits(sends_to_itself=False, emulated_gather="by default, torch_npu makes an all_gather of it")

    @classmethod
    def select_device(cls, local_rank: int) -> torch.device:
        importlib.import_module("torch_npu")  # registers the device and the backend
        return super().select_device(local_rank)

    def release(self) -> str:
        return f"{super().release()}, torch-npu {version('torch-npu')}"

    def unsupported(self, case: Case) -> str | None:
        soc = torch.get_device_module(self.device).get_device_name(self.device)
        return why_hccl_refuses(case, soc, self._cann) or super().unsupported(case)

    @cached_property
    def _cann(self) -> Cann:
        return find_cann()


def why_hccl_refuses(case: Case, soc: str, cann: Cann) -> str | None:
    if case.collective == "gather" and case.members[case.root] != case.root:
        return "torch_npu's gather may take the root's rank in the world for its rank in the group"
    if not case.op:
        return None
    if case.op == "prod" and is_a5(soc) and (cann.release < (9, 1) or cann.version.startswith("9.1.0-beta")):
        return "hccl has no prod on an A5 before CANN 9.1.0"
    if case.op == "prod" and case.dtype == "bfloat16":
        return "hccl has no prod of bfloat16"
    if case.op == "avg" and not is_float(case.dtype) and not is_a5(soc):
        return "hccl has avg of integers only on an A5"
    if case.dtype == "float64":
        return None if is_a5(soc) else "hccl reduces float64 only on an A5"
    if case.dtype == "uint8":
        calls_reduce_scatter = case.collective.startswith("reduce_scatter") and case.algorithm in ("auto", "padded")
        return "hccl has no reduce_scatter of uint8" if calls_reduce_scatter else None
    return None if case.dtype in _REDUCED_DTYPES else f"hccl does not reduce {case.dtype}"
