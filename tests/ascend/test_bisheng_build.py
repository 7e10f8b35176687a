"""The build for an NPU, as far as a host compiler goes: the bring-up meets the real ACL and HCCL headers, the kernels
meet the model's PTO, and a stand-in for bisheng records each command line before it drops the options only it knows."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from rankproof.model.common.errors import BuildError
from rankproof.toolchain.build import build
from tests.ascend.machines import write_script
from tests.ascend.ranks import A2, A5
from tests.support import FETCHED, require

BISHENG = """#!{python} -IS
import json, os, re, sys
with open({log!r}, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
kept = [word for word in sys.argv[1:] if not re.match("-xcce|-Xhost-|-mllvm|--?cce-|-O|-D_FORTIFY", word)]
os.execvp({compiler!r}[0], {compiler!r} + kept)
"""
LIBRARIES = ("runtime", "ascendcl", "hcomm", "nnopbase", "c_sec")


@pytest.fixture
def commands(machine, monkeypatch):
    """Installs the toolkit, and gives a function that returns the one command line with some word in it."""
    headers = FETCHED / "torch-npu/third_party"
    require(headers.is_dir(), "the headers of torch-npu: run .ci/fetch-torch-npu")
    monkeypatch.delenv("CMAKE_CXX_COMPILER_LAUNCHER", raising=False)  # ccache would add calls of its own
    machine.install_cann()
    (machine.home / "include").mkdir()
    for name, target in {"acl": "acl/inc/acl", "hccl": "hccl/inc/hccl", "third_party": "."}.items():
        (machine.home / "include" / name).symlink_to(headers / target)
    for name in LIBRARIES:
        (machine.home / f"lib64/lib{name}.so").write_text("/* an empty linker script */")
    log, compiler = machine.folder / "commands", shlex.split(os.environ.get("CXX") or "c++")
    write_script(machine.bisheng, BISHENG.format(python=sys.executable, log=str(log), compiler=compiler))

    def command_with(ending):
        lines = map(json.loads, log.read_text().splitlines())
        (line,) = [words for words in lines if any(word.endswith(ending) for word in words)]
        return line

    return command_with


@pytest.mark.parametrize(
    ("soc", "architecture", "defines", "present", "absent"),
    [
        (A2, "dav-c220-vec", {"-DMEMORY_BASE", "-DRANKPROOF_ENGINE=sdma"}, "HcclAllocComResourceByTiling", "Urma"),
        (A5, "dav-c310-vec", {"-DREGISTER_BASE", "-DRANKPROOF_ENGINE=urma"}, "UrmaWorkspaceManager", "ByTiling"),
    ],
)
def test_a_soc_builds_with_its_options_and_one_engine(machine, commands, soc, architecture, defines, present, absent):
    library = build("ascend", soc, machine.folder / "build/librankproof_ascend.so")

    kernel, host, link = commands("/all_gather.cpp"), commands("_cxx.cxx"), commands("--cce-fatobj-link")
    assert {"-xcce", "-Xhost-start", "-Xhost-end", f"--cce-aicore-arch={architecture}"} <= set(kernel)
    assert [kernel[index + 1] for index, word in enumerate(kernel) if word == "-mllvm"] == [
        "-cce-aicore-stack-size=0x8000",
        "-cce-aicore-function-stack-size=0x8000",
        "-cce-aicore-record-overflow=true",
        "-cce-aicore-addr-transform",
        "-cce-aicore-dcci-insert-for-scalar=false",
    ]
    assert not [word for word in host if word == "-xcce" or "-cce-" in word]
    for command in (kernel, host):
        assert defines | {"-std=c++17", "-fPIC", "-fstack-protector-strong"} <= set(command)
        assert [word for word in command if word.startswith("-O")][-1] == "-O2"
        assert command[command.index("-isystem") + 1] == str(machine.toolkit / "include")
    assert {"-shared", f"-L{machine.home}/lib64", *(f"-l{name}" for name in LIBRARIES)} <= set(link)

    symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True, check=True).stdout
    for symbol in (" T rp_run_timed\n", " U aclrtEventElapsedTime\n", " U HcclCommInitRootInfoConfig\n", present):
        assert symbol in symbols
    assert absent not in symbols


def test_a_compile_error_shows_the_compilers_message(machine):
    machine.install_cann()
    write_script(machine.bisheng, "#!/bin/sh\necho 'bisheng: error: no licence for this core' >&2\nexit 1\n")
    with pytest.raises(BuildError, match=f"(?s)did not build for {A2}.*no licence for this core"):
        build("ascend", A2, machine.folder / "build/librankproof_ascend.so")
