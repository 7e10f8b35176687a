"""Bugs planted in a copy of the real kernel source, each of which the model must catch.

A build holds them all, and the environment variable BUG switches one on.
"""

import ctypes
import shutil

import pytest

from rankproof.model.common.paths import KERNELS
from rankproof.native.kernels import KernelError, KernelTimeoutError
from rankproof.toolchain import build
from tests.ascend.ranks import A3, A5, ALGORITHMS, all_gather, wrong_bytes
from tests.support.devices import on_threads

SWITCH = """#include <cstdlib>
#include <string>
inline bool bug(const std::string& name) { return name == std::getenv("BUG"); }
"""
EDITS = {
    "transfer.hpp": {
        '#include "device/job.hpp"\n': '#include "device/job.hpp"\n' + SWITCH,
        "!event.Wait(session)": '!bug("no wait") && (!event.Wait(session) || bug("failed wait"))',
        "workspace, peer, session": 'workspace, bug("wrong session") ? (peer + 1) % 3 : peer, session',
        "session, kSdmaSyncId": 'session, bug("sync id 8") ? 8 : kSdmaSyncId',
        "    ScratchTile scratch;": 'if (bug("busy sync id")) set_flag(PIPE_MTE3, PIPE_MTE2, EVENT_ID1);'
        "ScratchTile scratch;",
        "    pto::comm::AsyncEvent event;": 'if (bug("empty post")) source = bytes_at(from, 0);'
        'if (bug("huge post")) source = target = bytes_at(from, kPieceBytes + 1);'
        'if (bug("stray address")) target = bytes_at(64, count);'
        "pto::comm::AsyncEvent event;",
        "    TSTORE(target, tile);": 'if (bug("early store")) TLOAD(tile, source); TSTORE(target, tile);',
        "  pipe_barrier(PIPE_ALL);": 'if (!bug("no barrier")) pipe_barrier(PIPE_ALL);',
    },
    "all_gather.cpp": {
        "slot_on(team, peer, team.rank)": 'slot_on(team, bug("wrong window") ? team.rank : peer, team.rank)',
        "  pto::comm::TNOTIFY": 'if (!(bug("silent core") && rank == 2 && core == 1)) pto::comm::TNOTIFY',
    },
}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    sources = shutil.copytree(KERNELS, folder / "kernels")
    for name, edits in EDITS.items():
        path = sources / "ascend/device" / name
        text = path.read_text()
        for old, new in edits.items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        path.write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "KERNELS", sources)
        patch.setenv("RANKPROOF_WERROR", "OFF")
        return {soc: build.build("ascend-sim", soc, folder / soc / "librankproof_ascend_sim.so") for soc in (A3, A5)}


@pytest.fixture
def run(libraries, monkeypatch):
    def with_bug(soc, bug, algorithm):
        monkeypatch.setenv("BUG", bug)
        return on_threads(libraries[soc], 3, lambda comm: wrong_bytes(comm, algorithm, 1000))

    return with_bug


@pytest.mark.parametrize("soc", [A3, A5])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_with_no_bug_the_copy_is_right(run, soc, algorithm):
    assert run(soc, "", algorithm) == [0, 0, 0]


@pytest.mark.parametrize(
    ("soc", "bug", "algorithm", "message"),
    [
        *((soc, "no wait", name, "it ended with no Wait for a transfer") for soc in (A3, A5) for name in ALGORITHMS),
        (A5, "wrong session", "put", "the session is with rank 2, which does not own the remote range"),
        (A5, "wrong session", "get", "the session is with rank 2, which does not own the remote range"),
        (A5, "wrong window", "put", "the session is with rank 1, which does not own the remote range"),
        (A3, "stray address", "put", "the remote range is in no rank's window"),
        (A3, "sync id 8", "put", "the SDMA session with rank 1 could not be built"),
        (A3, "busy sync id", "get", "sync id 1 is an event that is still set"),
        (A3, "empty post", "ring", "the SDMA transfer with rank 1 was refused"),
        (A5, "empty post", "put", "URMA moves 1 byte to 256 MiB a post, not 0"),
        (A5, "huge post", "put", "URMA moves 1 byte to 256 MiB a post, not 268435457"),
        (A5, "failed wait", "get", "the URMA transfer with rank 1 ended with an error"),
        (A3, "early store", "put", "a TSTORE does not wait for the TLOAD before it"),
        (A5, "no barrier", "ring", "no pipe_barrier after a TSTORE"),
        (A3, "silent core", "put", "rank 2: the core that serves rank 1 did not report"),
    ],
)
def test_every_rank_gets_the_error(run, soc, bug, algorithm, message):
    for error in run(soc, bug, algorithm):
        assert isinstance(error, KernelError)
        assert message in str(error)


@pytest.mark.parametrize("soc", [A3, A5])
def test_nothing_arrives_without_a_wait(libraries, monkeypatch, soc):
    monkeypatch.setenv("BUG", "no wait")

    def output(comm):
        address = comm.allocate(2)
        ctypes.memset(address + comm.rank, 1 + comm.rank, 1)
        with pytest.raises(KernelError):
            comm.run(all_gather(address + comm.rank, address, 1, in_place=True))
        return list(ctypes.string_at(address, 2))

    assert on_threads(libraries[soc], 2, output) == [[1, 0], [0, 2]]


def test_an_sdma_transfer_that_never_ends_is_a_timeout(run):
    assert [type(error) for error in run(A3, "failed wait", "put")] == [KernelTimeoutError] * 3


def test_an_sdma_put_to_the_wrong_peer_breaks_no_rule_but_leaves_wrong_data(run):
    assert min(run(A3, "wrong window", "put")) > 1900
