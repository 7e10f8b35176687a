"""SoC names, and what is said of a machine that lacks something."""

import re
from importlib import metadata

import pytest

from rankproof.model.common.errors import MissingToolError, UsageError
from rankproof.toolchain.ascend import AscendFamily, engine
from rankproof.toolchain.build import library_path
from rankproof.toolchain.socs import resolve
from tests.ascend.machines import A2_CHIPS, A3_CHIPS, A5_CHIPS, board
from tests.ascend.ranks import A2, A5

FAMILY = AscendFamily()


def refusal(backend="ascend", soc=A2, ranks=2):
    with pytest.raises(MissingToolError) as caught:
        FAMILY.require(backend, soc, ranks)
    assert f"`rankproof demo --soc {soc} --simulate`" in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("typed", "proper", "dma"),
    [
        ("Ascend910B1", "Ascend910B1", "sdma"),
        ("ascend910b2c", "Ascend910B2C", "sdma"),
        (" Ascend 910B4-1 ", "Ascend910B4-1", "sdma"),
        ("ASCEND910C", "Ascend910C", "sdma"),
        ("Ascend910_9392", "Ascend910_9392", "sdma"),
        ("Ascend910_9599", "Ascend910_9599", "urma"),
        ("ascend950pr_9599", "Ascend950PR_9599", "urma"),
        ("ASCEND950DT_958B", "Ascend950DT_958b", "urma"),
        ("ascend950dt_95a1", "Ascend950DT_95A1", "urma"),
        *((name, name, "urma") for name in ("Ascend950", "Ascend950DT_95A2", "Ascend950PR_957bx", "Ascend950PR_950z")),
    ],
)
def test_a_name_picks_its_engine(typed, proper, dma):
    family, soc = resolve(typed)
    assert (family.name, soc, engine(soc)) == ("ascend", proper, dma)


@pytest.mark.parametrize("name", ["Ascend910B", "Ascend910A", "Ascend910B9", "Ascend310P3", "Ascend9500", "Kirin9030"])
def test_an_unknown_name_is_refused_with_the_known_ones(name):
    with pytest.raises(UsageError, match=f"unknown SoC '{name}'.*Ascend910B1.*Ascend950PR_9599"):
        resolve(name)


@pytest.mark.parametrize(
    ("chips", "details", "socs"),
    [
        (A2_CHIPS, "", ["Ascend910B4"] * 2),
        (A2_CHIPS.replace("Ascend 910B4", "910B"), board("910B3", "NA"), ["Ascend910B3"] * 2),
        (A3_CHIPS, board("Ascend910", 9392), ["Ascend910_9392"] * 4),
        (A5_CHIPS, board("Ascend950PR", 9599), [A5] * 2),
        (A5_CHIPS.replace("950PR", "950"), board("Ascend950DT", "95A1"), ["Ascend950DT_95A1"] * 2),
        (A5_CHIPS, board("Ascend950PR", "NA"), ["Ascend950PR"] * 2),
        (A2_CHIPS.replace("910B4", "310P3"), board("310P3", "NA"), []),
        ("", "", []),
    ],
)
def test_devices_are_read_from_npu_smi(machine, chips, details, socs):
    machine.install_npus(chips, details)
    assert FAMILY.devices() == socs


@pytest.mark.parametrize(("chosen", "count"), [("1,3", 2), ("0, 1,7,2", 2), ("9", 0), ("", 4)])
def test_only_visible_devices_count(machine, monkeypatch, chosen, count):
    machine.install_npus(A3_CHIPS, board("Ascend910", 9392))
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", chosen)
    assert len(FAMILY.devices()) == count


def test_a_bare_machine_is_told_all_that_it_lacks_but_can_simulate(machine):
    machine.install_npus("dcmi module initialize failed. ret is -8005", status=187)
    message = refusal()
    assert "npu-smi failed: dcmi module initialize failed" in message
    assert message.count("ASCEND_HOME_PATH is not set") == 1
    assert "set_env.sh" in message
    FAMILY.require("ascend-sim", A5, 48)


def test_the_devices_must_be_enough_and_of_the_engine(machine):
    machine.install_cann()
    machine.install_npus(A2_CHIPS)
    FAMILY.require("ascend", A2, 2)
    assert "3 ranks need an NPU each, and this machine has 2" in refusal(ranks=3)
    assert "set `soc: Ascend910B4`" in refusal(soc=A5)
    machine.install_npus(A2_CHIPS.replace("910B4", "310P3"))
    assert "Ascend 310P3, which is not supported" in refusal()


@pytest.mark.parametrize(
    ("version", "soc", "needed"),
    [("8.3.RC1", A2, "9.0"), ("9.0.0-beta.2", A2, None), ("9.0.1", A5, "9.1"), ("10.0.0", A5, None), ("?", A2, "9.0")],
)
def test_cann_must_be_recent_enough_for_the_engine(machine, version, soc, needed):
    machine.install_cann(version)
    machine.install_npus(A2_CHIPS if soc == A2 else A5_CHIPS, board("Ascend950PR", 9599))
    if needed:
        assert f"CANN {version}, and the {engine(soc).upper()} kernels need {needed} or later" in refusal(soc=soc)
    else:
        FAMILY.require("ascend", soc, 2)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("*-linux/ascend_toolkit_install.info", "CANN was not found in ASCEND_HOME_PATH"),
        ("*-linux/include/pto/comm/async/sdma/*manager.hpp", "set PTO_ISA_ROOT"),
        ("bin/bisheng", "the bisheng compiler is neither in"),
        ("lib64/libopapi.so", "ops package is not installed"),
    ],
)
def test_each_missing_part_of_cann_is_named(machine, part, message):
    machine.install_cann()
    machine.install_npus(A2_CHIPS)
    next(machine.home.glob(part)).unlink()
    assert message in refusal()


def test_pto_must_have_what_the_engine_uses(machine):
    machine.install_cann()
    machine.install_npus(A5_CHIPS, board("Ascend950PR", 9599))
    header = machine.toolkit / "include/pto/comm/async/urma/urma_workspace_manager.hpp"
    header.write_text(header.read_text().replace("PeerBaseAddr", "Other"))
    [doctor] = [finding for finding in FAMILY.findings() if finding.subject == "PTO headers"]
    assert not doctor.found
    assert re.search("need PeerBaseAddr .* pto-isa at commit 3186c381", doctor.detail)
    assert doctor.detail in refusal(soc=A5)
    machine.install_npus(A2_CHIPS)
    FAMILY.require("ascend", A2, 2)


def test_hccl_needs_torch_npu_and_no_compiler_of_cann(machine, monkeypatch):
    machine.install_cann("8.3.RC1")
    machine.install_npus(A2_CHIPS)
    machine.bisheng.unlink()

    def version(name):
        if name != "torch":
            raise metadata.PackageNotFoundError(name)
        return "2.10.0+cpu"

    monkeypatch.setattr(metadata, "version", version)
    assert refusal("hccl").splitlines()[1:-1] == [
        "  - torch_npu is not installed; run `pip install 'torch==2.10.0' 'torch-npu==2.10.0.*'`"
    ]


def test_doctor_lists_what_is_there(machine):
    machine.install_cann()
    machine.install_npus(A3_CHIPS, board("Ascend910", 9392))
    found = {finding.subject: finding.detail for finding in FAMILY.findings() if finding.found}
    assert found["Ascend NPUs"] == "4 x Ascend910_9392 (A3)"
    assert found["CANN"] == f"9.1.0 at {machine.home}"
    assert found["bisheng"] == str(machine.bisheng)


def test_another_soc_cann_or_pto_is_another_build(machine, monkeypatch):
    machine.install_cann()
    paths = {library_path("ascend", A2), library_path("ascend", A5)}
    (machine.toolkit / "ascend_toolkit_install.info").write_text("version=9.2.0\n")
    paths.add(library_path("ascend", A2))
    header = machine.folder / "pto-isa/include/pto/comm/async/sdma/sdma_workspace_manager.hpp"
    header.parent.mkdir(parents=True)
    monkeypatch.setenv("PTO_ISA_ROOT", str(machine.folder / "pto-isa"))
    for revision in ("// one", "// two"):
        header.write_text(f"class SdmaWorkspaceManager;  {revision}")
        paths.add(library_path("ascend", A2))
    assert len(paths) == 5
