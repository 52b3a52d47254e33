"""pip on the repository, the tarball, and the Debian package."""

import shutil
import sys

import pytest
import tomllib
from debian_root import BUILD, ROOT, run
from usage import CHECK_NEG, COMPILE_PLUGIN, PRODUCT, SMOKE

URL = f"git+{ROOT.as_uri()}"


@pytest.fixture
def shell(tmp_path):
    """Runs a script in an empty folder, with the programs in its env/bin first on PATH."""
    return lambda script, **options: run(
        "bash", "-euc", f'PATH="$PWD/env/bin:$PATH"\n{script}', cwd=tmp_path, **options
    )


def test_pip_builds_the_last_commit_from_its_url(shell):
    shell(f"{sys.executable} -m venv env; pip install '{URL}'")
    assert shell("PATH=/usr/bin env/bin/" + CHECK_NEG) == "pass\n"
    assert "keval.libs/libopenblas" in shell("ldd env/lib/*/*/keval_programs/bin/kevald")
    shell(SMOKE)


def test_the_client_alone_uses_another_daemon(shell):
    shell(f"{sys.executable} -m venv env; pip install '{URL}#subdirectory=clients/python'")
    assert "KEVAL_SERVER" in shell("PATH=/nowhere env/bin/" + CHECK_NEG, status=1)
    serve = f"read -r _ _ url < <(exec '{BUILD}/kevald' --listen 0 --db db --exit-with-parent)\n"
    assert "pass\n" in shell(f"{serve} KEVAL_SERVER=$url {CHECK_NEG} kill $!")


@pytest.mark.parametrize("source", ["checkout", "tarball"])
def test_pip_names_the_packages_that_are_missing(debian, tarball, wheel, source):
    tools = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    run(BUILD / "pip/bin/pip", "download", "--dest", debian.home / "tools", *tools)
    if source == "checkout":
        run("git", "clone", ROOT, debian.home / "checkout")
        debian("chown -R 1000 checkout", user=0)
    given = "./checkout" if source == "checkout" else "./" + tarball.name
    shutil.copy(tarball, debian.home)
    install = f"python3 -m venv env; pip install --no-index --find-links tools {given}"
    said = debian(install, status=1)
    assert "sudo apt-get install gcc " in said and " libopenblas-pthread-dev " in said
    assert "Traceback" not in said


def test_the_tarball_installs_runs_and_uninstalls(shell, tarball):
    shell(f"""
        tar -xf '{tarball}'
        prefix=$PWD/env
        cd kevald-*/ && mkdir build && cd build
        ../configure --prefix="$prefix" --without-cuda
        make -j"$(nproc)" install""")
    plugins = (
        "keval check remainder --plugin ./mine.so; keval check remainder --plugin example.so\n"
    )
    shell(SMOKE + PRODUCT + COMPILE_PLUGIN + plugins + 'ls "$(keval path manual)/install.md"')
    assert shell("make -s -C kevald-*/build uninstall >/dev/null; find env ! -type d") == ""


def test_the_debian_package_brings_what_it_needs(debian):
    run("make", "-C", BUILD, "deb")
    [package] = (BUILD / "deb").glob("kevald_*.deb")
    shutil.copy(package, debian.home)
    debian(f"apt-get update; apt-get install -y ./{package.name}; id kevald", user=0)
    debian("rm -rf env\n" + SMOKE + PRODUCT + "keval check remainder --plugin example.so")
    debian('ls "$(keval path include)"/{keval/plugin.h,dlpack} "$(keval path manual)/install.md"')

    # As the unit starts it, but on a free port.
    service = """
        install -d -o kevald /var/lib/kevald
        start=$(sed -n 's/^ExecStart=//p' /lib/systemd/system/kevald.service)
        read -r _ _ url < <(exec setpriv --reuid kevald --clear-groups $start --listen 0)
        keval run /usr/share/kevald/suites/smoke.json --server "$url"
        kill $!
        apt-get purge -y kevald
        ls /var/lib/kevald/keval.db"""
    debian(service, user=0)
