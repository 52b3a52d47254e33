"""What must work however kevald was installed. Each is a script for bash."""

CHECK_NEG = """python -c '
import keval, numpy as np
print(keval.check(np.negative, op="neg", dtype=np.float32)["verdict"])'
"""

SMOKE = 'keval run "$(keval path suites)/smoke.json" --local\n'

COMPILE_PLUGIN = """
cc -O2 -shared -fPIC -I"$(keval path include)" "$(keval path plugins)/example.c" -o mine.so -lm
"""

# The reference is OpenBLAS's work, and libzip reads the files. Each cell is 64 * 2 * 3.
PRODUCT = r"""
cat >product.json <<'TEXT'
{"inputs": [{"name": "a", "shape": "m k"}, {"name": "b", "shape": "k n"}],
 "steps": ["y = matmul(a, b)"], "outputs": ["y"]}
TEXT
python3 - <<'TEXT'
import struct, zipfile
with zipfile.ZipFile("case.npz", "w", zipfile.ZIP_DEFLATED) as archive:
    for name, value in {"a": 2, "b": 3, "right": 384, "wrong": 385}.items():
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (64, 64)}".ljust(117) + b"\n"
        data = struct.pack("<f", value) * 64 * 64
        archive.writestr(name + ".npy", b"\x93NUMPY\1\0\x76\0" + header + data)
TEXT
judge() {
    keval compare --local --definition product.json --input case.npz:a --input case.npz:b \
        --output "case.npz:$1"
}
judge right
judge wrong && exit 9 || test $? = 1
"""
