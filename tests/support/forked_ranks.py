"""In torchrun's place: imports torch once and forks the ranks, which saves seconds for each of them.

Usage: python -m tests.support.forked_ranks RANKS PRELOAD [env NAME=VALUE...] PYTHON [OPTION...] -m MODULE [ARGUMENT...]
"""

import gc
import importlib
import multiprocessing.connection
import os
import runpy
import socket
import sys


def launcher(ranks, preload="torch.distributed"):
    """The words that go before a rank's command. `preload` is the module that is imported before the fork."""
    return [sys.executable, "-P", "-m", __spec__.name, str(ranks), preload]


def restart_with_variables(ranks, preload, command):
    """Some variables, such as LD_PRELOAD, count only when a program starts."""
    python = command.index(sys.executable)
    os.execvp("env", [*command[:python], *launcher(ranks, preload), *command[python:]])


def be_rank(rank, module, arguments):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def import_quickly(module):
    gc.disable()
    importlib.import_module(module)
    gc.freeze()
    gc.enable()


def fork_ranks(count, module, arguments):
    from torch.distributed import TCPStore

    # As under torchrun, the launcher keeps the store, so its port is taken before any rank looks for it.
    listener = socket.create_server(("127.0.0.1", 0))
    address, port = listener.getsockname()
    os.environ.update(WORLD_SIZE=str(count), LOCAL_WORLD_SIZE=str(count), MASTER_ADDR=address, MASTER_PORT=str(port))
    os.environ.update(TORCHELASTIC_USE_AGENT_STORE="True", TORCHELASTIC_RESTART_COUNT="0")
    context = multiprocessing.get_context("fork")
    ranks = [context.Process(target=be_rank, args=(rank, module, arguments)) for rank in range(count)]
    for rank in ranks:
        rank.start()
    _store = TCPStore(address, port, is_master=True, wait_for_workers=False, master_listen_fd=listener.detach())
    running = ranks
    while running and not any(rank.exitcode for rank in ranks):
        multiprocessing.connection.wait([rank.sentinel for rank in running], timeout=0.1)
        running = [rank for rank in ranks if rank.is_alive()]
    for rank in running:
        rank.terminate()
    for rank in running:
        rank.join()
    return int(any(rank.exitcode for rank in ranks))


if __name__ == "__main__":
    ranks, preload, *command = sys.argv[1:]
    if command[0] == "env":
        restart_with_variables(ranks, preload, command)
    module, *arguments = command[command.index("-m") + 1 :]
    import_quickly(preload)
    os._exit(fork_ranks(int(ranks), module, arguments))
