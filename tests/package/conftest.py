import os

import pytest
from debian_root import BUILD, ROOT, DebianRoot, run


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return DebianRoot(tmp_path_factory.mktemp("debian"))


@pytest.fixture(scope="session")
def wheel():
    run(ROOT / "deploy/bootstrap", "wheel")
    [made] = (BUILD / "dist").glob("keval-*.whl")
    return made


@pytest.fixture(scope="session")
def tarball():
    run(ROOT / "deploy/bootstrap", "configure")
    run("make", "-C", BUILD, "dist")
    return max(BUILD.glob("kevald-*.tar.gz"), key=os.path.getmtime)
