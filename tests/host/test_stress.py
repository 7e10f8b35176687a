"""Random collectives back to back, every byte checked: on each vector unit, under sanitizers, on Arm, and for long."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from rankproof.toolchain.build import build, tool_path
from tests.host.ranks import VECTOR_UNITS, require_vector_unit
from tests.support import REPO, require

SOURCE = Path(__file__).parent / "stress"
CORES = len(os.sched_getaffinity(0))


def run(*command, **environment):
    done = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"PATH": tool_path()} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def build_with_kernels(folder, *settings):
    run("cmake", "-S", SOURCE, "-B", folder, "-G", "Ninja", *settings)
    run("cmake", "--build", folder, "--parallel", CORES)
    return folder / "stress"


def stress(*program, ranks, calls, max_count, tuning, ranks_are="processes", threads=0, vectors=""):
    seed = ranks + calls
    output = run(*program, ranks_are, ranks, calls, max_count, seed, tuning, threads, RANKPROOF_VECTOR=vectors)
    assert output.startswith(f"{calls} calls right on shared memory, {vectors}")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Linked with the very library that users get."""
    library = build("host")
    program = tmp_path_factory.mktemp("stress") / "stress"
    headers = [f"-I{REPO / 'kernels' / folder}" for folder in ("include", "common", "host")]
    linking = [library, f"-Wl,-rpath,{library.parent}", "-pthread"]
    run("c++", "-std=c++17", "-O2", *headers, SOURCE / "main.cpp", *linking, "-o", program)
    return program


@pytest.mark.parametrize("vectors", VECTOR_UNITS)
def test_every_vector_unit_is_right(program, vectors):
    require_vector_unit(vectors)
    stress(program, ranks=3, calls=6000, max_count=1500, tuning="tiny", vectors=vectors)
    stress(program, ranks=2, calls=1500, max_count=40_000, tuning="default", threads=1, vectors=vectors)


@pytest.mark.parametrize(("ranks", "calls"), [(1, 2000), (4, 2000), (7, 1000), (8, 1000), (33, 150), (64, 100)])
def test_any_number_of_ranks_finishes_on_few_cores(program, ranks, calls):
    stress(program, ranks=ranks, calls=calls, max_count=300, tuning="tiny")
    stress(program, ranks=ranks, calls=calls // 4, max_count=100_000 // ranks**2, tuning="default")


def test_arrays_of_many_slots_are_cut_up_and_spread_over_threads(program):
    stress(program, ranks=3, calls=250, max_count=600_000, tuning="default", threads=2)


def test_a_million_collectives_with_random_delays_and_no_barrier(program):
    stress(program, ranks=2, calls=1_000_000, max_count=200, tuning="tiny", threads=int(CORES >= 2))


def test_thread_sanitizer_finds_no_race(tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=-fsanitize=thread -g1"
    program = build_with_kernels(tmp_path, flags, "-DCMAKE_BUILD_TYPE=None", "-DRANKPROOF_X86_VECTORS=OFF")
    # Older sanitizers cannot find room for their shadow memory among the random addresses of newer kernels.
    fixed_addresses = ["setarch", platform.machine(), "-R", program]
    for ranks, threads in [(2, 1), (3, 2), (5, 0)]:
        stress(
            *fixed_addresses,
            ranks_are="threads",
            ranks=ranks,
            calls=1200,
            max_count=300,
            tuning="tiny",
            threads=threads,
        )


def test_address_and_undefined_behaviour_sanitizers_find_nothing(tmp_path):
    flags = "-DCMAKE_CXX_FLAGS=-fsanitize=address,undefined -fno-sanitize-recover=all -g1"
    program = build_with_kernels(tmp_path, flags, "-DCMAKE_BUILD_TYPE=None")
    fixed_addresses = ["setarch", platform.machine(), "-R", program]
    for vectors in filter(VECTOR_UNITS.get, VECTOR_UNITS):
        stress(*fixed_addresses, ranks=3, calls=1500, max_count=600, tuning="tiny", threads=2, vectors=vectors)
    stress(*fixed_addresses, ranks=2, calls=300, max_count=50_000, tuning="default")


def test_the_arm_build_is_right_under_emulation(tmp_path):
    """This shows the arithmetic and the build. The emulator keeps the host's stronger order of memory."""
    compiler = "aarch64-linux-gnu-g++"
    require(shutil.which(compiler) and shutil.which("qemu-aarch64"), "g++-aarch64-linux-gnu and qemu-user")
    target = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_SYSTEM_PROCESSOR=aarch64", f"-DCMAKE_CXX_COMPILER={compiler}"]
    emulated = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", build_with_kernels(tmp_path, *target)]
    stress(*emulated, ranks=3, calls=2500, max_count=300, tuning="tiny", vectors="portable")
