"""Work objects, as torch.distributed hands out for an operation under way."""

import concurrent.futures
import threading
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

NO_TIMEOUT = timedelta(0)


class Transfer(NamedTuple):
    """Messages under way, and the local step that turns them into the result."""

    works: Sequence[Any]
    finish: Callable[[], object] = lambda: None

    def complete(self) -> None:
        for work in self.works:
            work.wait()
        self.finish()


class TensorWork(dist.Work):
    """Work on some tensors. Unless a subclass says otherwise, it is done already."""

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__()
        self._tensors = tensors

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def result(self) -> list[Tensor]:
        return self._tensors

    def get_future(self) -> torch.futures.Future:
        self.wait()
        devices = {tensor.device for tensor in self._tensors if not tensor.is_cpu}
        future: torch.futures.Future = torch.futures.Future(devices=list(devices))
        future.set_result(self._tensors)
        return future


class HostWork(TensorWork):
    """Done when `outcome` is, which another thread sees to."""

    def __init__(self, tensors: list[Tensor]) -> None:
        super().__init__(tensors)
        self.outcome: concurrent.futures.Future[None] = concurrent.futures.Future()

    def settle(self, action: Callable[[], object]) -> None:
        try:
            # The mode is a thread's own, and only this one may write to both kinds of tensor.
            with torch.inference_mode():
                action()
        except Exception as error:
            self.outcome.set_exception(error)
        else:
            self.outcome.set_result(None)

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        self.outcome.result(timeout.total_seconds() or None)
        return True

    def is_completed(self) -> bool:
        return self.outcome.done()

    def get_future(self) -> torch.futures.Future:
        future: torch.futures.Future = torch.futures.Future()

        def pass_on(outcome: concurrent.futures.Future[None]) -> None:
            if isinstance(error := outcome.exception(), Exception):
                future.set_exception(error)
            else:
                future.set_result(self._tensors)

        self.outcome.add_done_callback(pass_on)
        return future


class DeviceWork(TensorWork):
    """Waiting only orders streams, so the local step joins the stream of whoever waits first."""

    def __init__(self, transfer: Transfer, tensors: list[Tensor]) -> None:
        super().__init__(tensors)
        self._transfer = transfer

    def wait(self, timeout: timedelta = NO_TIMEOUT) -> bool:
        for work in self._transfer.works:
            work.wait(timeout)
        self._transfer.finish()
        self._transfer = Transfer(())
        return True

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._transfer.works) and self.wait()


def in_background(transfer: Transfer, tensors: list[Tensor]) -> dist.Work:
    if not tensors[0].is_cpu:
        return DeviceWork(transfer, tensors)
    if all(type(work) is TensorWork for work in transfer.works):
        transfer.complete()
        return TensorWork(tensors)
    # Gloo's sends and receives have no future and cannot be polled: they end only when waited for.
    work = HostWork(tensors)
    threading.Thread(target=work.settle, args=(transfer.complete,), daemon=True).start()
    return work
