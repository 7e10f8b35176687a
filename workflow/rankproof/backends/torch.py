"""torch.distributed's backends: Gloo, NCCL, HCCL and our own."""

import re
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import torch
import torch.distributed as dist

from rankproof.backends.base import Backend, Binding, Communicator, Context, Memory, Operation, World
from rankproof.backends.torch_calls import Calls, barrier_of
from rankproof.backends.torch_memory import MirroredTensorMemory, TensorMemory
from rankproof.backends.torch_world import group_settings, select_device
from rankproof.model.case import Case
from rankproof.model.dtypes import is_float

_TIMEOUT = re.compile(r"timed out|timeout", re.IGNORECASE)
# The file that holds each library, most specific first: NCCL may be linked into torch.
_LIBRARY_FILES = {
    "gloo": ("libtorch_cpu.",),
    "nccl": ("libnccl.", "libtorch_cuda."),
    "hccl": ("libhccl.",),
    "rankproof": ("librankproof_host.",),
}
_THROUGH_OUR_LIBRARY = ("all_gather_v", "reduce_scatter_v")
_NO_SCRATCH = ("all_reduce", "reduce", "broadcast", "barrier")


class TorchCommunicator(Communicator):
    def __init__(self, group: dist.ProcessGroup, device: torch.device) -> None:
        self._group, self._device = group, device
        self._barrier = barrier_of(group, device)
        if device.type != "cpu":
            self._barrier()  # A device library makes its communicator on first use.

    def allocate(self, case: Case, size_bytes: int) -> Memory:
        dtype = getattr(torch, case.dtype)
        if self._device.type == "cpu" and not case.strided:
            return TensorMemory(size_bytes, dtype)
        return MirroredTensorMemory(size_bytes, dtype, self._device, case.strided, self._group.rank())

    def bind(self, binding: Binding) -> Operation:
        call = getattr(Calls(binding, self._group), binding.case.collective)()
        run = call.run if self._device.type == "cpu" else self._to_its_end(call.run)
        return Operation(run, self._barrier, emulated=call.emulated, input_undefined=call.input_undefined)

    def _to_its_end(self, start: Callable[[], object]) -> Callable[[], None]:
        synchronize = torch.get_device_module(self._device).synchronize

        def run() -> None:
            start()
            synchronize()

        return run

    def describe(self) -> dict[str, str]:
        if self._device.type == "cpu":
            return {}
        return {"device": torch.get_device_module(self._device).get_device_name(self._device)}

    def close(self) -> None:
        dist.destroy_process_group(self._group)


class TorchBackend(Backend):
    """It needs the default process group that TorchWorld starts."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._name = context.spec.name
        self._device = select_device(self._name, context.local_rank)
        torch.set_num_threads(max(context.threads, 1))

    def connect(self, members: Sequence[int], group: World | None) -> Communicator | None:
        settings = group_settings(self._name, self.context.timeout_s, self.context.library)
        process_group = dist.new_group(list(members), **settings)
        return TorchCommunicator(process_group, self._device) if group else None

    def describe(self) -> dict[str, str]:
        library = f"{self._name} in torch {torch.__version__}"
        if self._name == "nccl":
            library = f"nccl {'.'.join(map(str, torch.cuda.nccl.version()))} in torch {torch.__version__}"
        elif self._name == "hccl":
            library += f", torch-npu {version('torch-npu')}"
        return {"library": library, "path": _loaded_file(_LIBRARY_FILES[self._name])}

    def unsupported(self, case: Case) -> str | None:
        if case.op == "avg" and not is_float(case.dtype) and self._name in ("gloo", "hccl"):
            return f"{self._name} has no avg of integers"
        if self._name == "hccl" and case.op and case.dtype == "float64":
            return "hccl does not reduce float64"
        if self._name == "hccl" and case.op == "prod" and case.dtype == "bfloat16":
            return "hccl has no prod of bfloat16"
        if case.strided and self._refuses_strides(case):
            return f"{self._name} refuses strided tensors in {case.collective}"
        return None

    def _refuses_strides(self, case: Case) -> bool:
        if self._name != "gloo":
            return self._device.type != "cpu" and case.collective not in _THROUGH_OUR_LIBRARY
        # Of an all_to_all, Gloo refuses only a strided input, and in place it is handed a dense copy of that.
        return case.collective == "send_recv" or (case.collective.startswith("all_to_all") and not case.in_place)

    def device_memory(self) -> tuple[int, int] | None:
        if self._device.type == "cpu":
            return None
        free, total = torch.get_device_module(self._device).mem_get_info(self._device)
        return total - free, free

    def host_copies(self, case: Case) -> float:
        if self._device.type != "cpu":
            return 1.0
        # Strided: the mirror, storage of twice its size, and a dense copy on the way.
        buffers = 4.0 if case.strided else 1.0
        if case.algorithm == "padded":
            return buffers + 2 * case.group_size
        if case.collective in _THROUGH_OUR_LIBRARY:
            return buffers + case.group_size  # One heavy rank's shard, once for each peer.
        return buffers + (case.collective not in _NO_SCRATCH)

    def is_timeout(self, error: Exception) -> bool:
        return super().is_timeout(error) or (isinstance(error, RuntimeError) and bool(_TIMEOUT.search(str(error))))


def _loaded_file(names: Sequence[str]) -> str:
    mapped = [line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()]
    return next((path for name in names for path in mapped if f"/{name}" in path), "")
