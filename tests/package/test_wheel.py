"""The wheel, as an ordinary user of a system that lacks the build's packages."""

import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from debian_root import BUILD, ROOT, run
from usage import CHECK_NEG, COMPILE_PLUGIN, PRODUCT, SMOKE

# Sets `url`, for the rest of a script.
SERVE = """
mkfifo said
keval serve --listen 0 %s >said &
read -r _ url <said
rm said
"""


@pytest.fixture(scope="module")
def user(debian, wheel):
    run(BUILD / "pip/bin/pip", "download", "--dest", debian.home / "wheels", wheel)
    debian("python3 -m venv env; pip install --no-index wheels/*")
    return debian


@pytest.fixture(scope="module")
def beside_torch(wheel, tmp_path_factory):
    """Runs a script on this system, where the wheel is in a folder of its own beside PyTorch."""
    folder = tmp_path_factory.mktemp("with space")
    run(BUILD / "pip/bin/pip", "install", "--no-deps", "--target", folder / "site", wheel)
    path = f"{Path(sys.executable).parent}:{folder / 'site/bin'}:/usr/bin"
    env = {"PATH": path, "PYTHONPATH": str(folder / "site")}

    def call(script):
        return run("bash", "-euc", script, env=env, cwd=folder)

    call.folder = folder
    return call


def test_its_tag_and_size(wheel):
    assert "-py3-none-manylinux_2_34_" in wheel.name
    assert wheel.stat().st_size < 30e6


def test_every_bundled_library_has_its_notice(wheel):
    top = zipfile.Path(wheel)
    [notices] = [each / "licenses" for each in top.iterdir() if each.name.endswith(".dist-info")]
    listed = dict(
        re.findall(r"^(\S+) +(\S+\.txt) +\S+=", (notices / "README.txt").read_text(), re.M)
    )
    bundled = {re.sub(r"-\w{8}\.", ".", each.name) for each in (top / "keval.libs").iterdir()}
    assert set(listed) == bundled | {"dlpack/dlpack.h", "Random123/philox.h"}
    assert all("opyright" in (notices / name).read_text() for name in listed.values())
    assert "LESSER GENERAL PUBLIC" in (notices / "common-licenses/LGPL-3").read_text()


def test_the_system_lacks_what_the_build_needs(user):
    assert not re.search("blas|libcurl|microhttpd|mpfr|sleef|libuv|libzip", user("ldconfig -p"))
    assert user("id -u; command -v cc make || true") == "1000\n"


def test_python_checks_a_kernel_without_an_activated_environment(user):
    assert user("PATH=/usr/bin env/bin/" + CHECK_NEG) == "pass\n"


def test_the_commands(user):
    user(
        SMOKE + PRODUCT + "kevald --version; keval-farm --help; test -f env/share/man/man1/keval.1"
    )


def test_the_manuals_examples_can_be_run(user):
    user('test -x "$(keval path manual)/examples/board/on_board.sh"')


def test_serve_has_a_dashboard_and_keeps_what_python_checks(user):
    fetch = "python -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read())' $url"
    first = user(f"{SERVE % ''} KEVAL_SERVER=$url {CHECK_NEG} {fetch}; kill $!; wait")
    assert "<title>" in first and "serves /home/user/.local/state/kevald/keval.db" in first
    assert "external:numpy.negative" in user(f"{SERVE % ''} keval history --server $url")


def test_a_plugin_compiles_with_the_wheels_headers_and_runs_confined(user, beside_torch):
    errands = ROOT / "tests/faults/errands.c"
    used = beside_torch(
        f"""{COMPILE_PLUGIN}
        cc -H -D_GNU_SOURCE -shared -fPIC -I"$(keval path include)" '{errands}' -o errands.so"""
    )
    assert "keval_programs/include/dlpack/dlpack.h" in used
    for name in ("mine.so", "errands.so"):
        shutil.copy(beside_torch.folder / name, user.home)
    user("keval check remainder --plugin ./mine.so; keval check remainder --plugin example.so")

    write = "keval submit neg --shape 4 --plugin ./errands.so,write:$HOME/written"
    assert "--plugin-write" in user(write, status=1) and not (user.home / "written").exists()
    user(write + " --plugin-unconfined", status=2)
    assert (user.home / "written").exists()


def test_a_confined_plugin_loads_a_bundled_library(beside_torch):
    plugin = '"cl=opencl.so,$(keval path plugins)/kernels.cl"'
    beside_torch(f"keval submit remainder --shape 64 --plugin {plugin}")


def test_keval_trusts_the_certificates_of_a_system_that_is_not_debian(user):
    user(
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=k -addext subjectAltName=IP:127.0.0.1"
        " -keyout key.pem -out cert.pem"
    )
    ask = SERVE % "--tls-cert cert.pem --tls-key key.pem" + "keval ops neg --server $url"
    assert "--cacert" in user(ask, status=2)
    red_hat = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
    user(f"rm -r /etc/ssl/certs; install -D cert.pem {red_hat}", user=0)
    user(ask)


def test_its_libraries_keep_apart_from_those_of_pytorch_and_numpy(beside_torch):
    beside_torch("""python -c '
import keval, torch
assert "/site/keval/" in keval.__file__
example = torch.randn(8, 16), torch.randn(16, 8)
keval.check(torch.matmul, reference=torch.matmul, example=example)
assert "keval.libs" not in open("/proc/self/maps").read()'
""")
    # An environment such as conda's may put its own builds first.
    beside_torch("""
mkdir -p decoys
for name in openblas.so.0 gfortran.so.5 curl.so.4 gnutls.so.30 sleef.so.3 uv.so.1 seccomp.so.2; do
    echo >decoys/lib$name
done
LD_LIBRARY_PATH=$PWD/decoys keval check remainder --plugin example.so
""")
