import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def wrapper(tmp_path_factory):
    library = tmp_path_factory.mktemp("wrapper") / "libwrapper.so"
    source = Path(__file__).with_name("wrapper.cpp")
    subprocess.run(["c++", "-shared", "-fPIC", "-Wall", "-Werror", source, "-o", library, "-ldl"], check=True)
    return library
