"""What a case makes in the MPI library: datatypes, an op, communicators and requests. They last as long as it does."""

import ctypes
from typing import Any

from mpi4py import MPI

from rankproof.backends.mpi_library import function_named, predefined_word, word_of
from rankproof.model.buffers import mpi_buffers
from rankproof.model.case import Case
from rankproof.model.elements import USER_OPS
from rankproof.model.mpi_calls import (
    FREE_REQUEST,
    START,
    WAIT,
    Addresses,
    Argument,
    Counts,
    Handle,
    Handles,
    Made,
    MpiCall,
    Out,
    Own,
)
from rankproof.model.mpi_setup import setup_calls, teardown_calls
from rankproof.native.timer import NativeCall, Timer, native_call

# A handle is a pointer in Open MPI, and an int in the MPICH family.
_HANDLE: Any = ctypes.c_int if MPI._sizeof(MPI.Datatype) == ctypes.sizeof(ctypes.c_int) else ctypes.c_ssize_t
_STATUS = ctypes.create_string_buffer(MPI._sizeof(MPI.Status))  # nobody reads it
_CONSTANTS = {
    Own.IN_PLACE: int(MPI.IN_PLACE),
    Own.NULL: 0,
    Own.STATUS: ctypes.addressof(_STATUS),
}


class CaseObjects:
    def __init__(self, timer: Timer) -> None:
        self._timer = timer
        self._handles: dict[Made, Any] = {}
        self._to_free: list[NativeCall] = []

    def make(self, case: Case, comm: MPI.Intracomm) -> None:
        setup = setup_calls(case, comm.rank)
        if case.op in USER_OPS:
            shape = mpi_buffers(case, comm.rank).recv[0].shape
            self._timer.set_user_op(case.itemsize, shape, commutes=case.op == "user_commutative")
        for call in setup:  # one at a time, since each may take a handle that the last one made
            self._timer.run([self.native(call, comm)])
        self._to_free = [self.native(call, comm) for call in teardown_calls(setup)]

    def free(self) -> None:
        if self._to_free:
            self._timer.run(self._to_free)

    def start_and_finish(
        self, call: MpiCall, form: str, comm: MPI.Intracomm, send: int, recv: int
    ) -> tuple[NativeCall, list[NativeCall]]:
        """The call that starts a collective, and those that see it to its end."""
        if form == "blocking":
            return self.native(call, comm, send, recv), []
        request = _HANDLE()
        start = self.native(call, comm, send, recv, request)
        if form == "persistent":
            self._timer.run([start])
            # The library may read the arrays of counts for as long as the request lives.
            self._to_free.insert(0, self.native(FREE_REQUEST, comm, request=request)._replace(owner=start))
            start = self.native(START, comm, request=request)
        return start, [self.native(WAIT, comm, request=request)]

    def native(self, call: MpiCall, comm: MPI.Comm, send: int = 0, recv: int = 0, request: Any = None) -> NativeCall:
        pointed_to: list[Any] = [request]
        count_type = ctypes.c_int64 if call.has_large_counts else ctypes.c_int

        def array(element: Any, values: Any) -> int:
            pointed_to.append((element * max(1, len(values)))(*values))
            return ctypes.addressof(pointed_to[-1])

        def word(argument: Argument) -> int:
            match argument:
                case int():
                    return argument
                case Own.INPUT:
                    return send
                case Own.OUTPUT:
                    return recv
                case Own.COMMUNICATOR:
                    return word_of(comm)
                case Own.REQUEST:
                    return ctypes.addressof(request)
                case Own.USER_FUNCTION:
                    return self._timer.user_op
                case Own():
                    return _CONSTANTS[argument]
                case Handle(name):
                    return predefined_word(name)
                case Made():
                    return int(self._handles[argument].value)
                case Out(made):
                    return ctypes.addressof(self._handles.setdefault(made, _HANDLE()))
                case Counts(values):
                    return array(count_type, values)
                case Addresses(values):
                    return array(ctypes.c_ssize_t, values)
                case Handles(values):
                    return array(_HANDLE, list(map(word, values)))

        return native_call(function_named(call.function), *map(word, call.arguments), owner=pointed_to)
