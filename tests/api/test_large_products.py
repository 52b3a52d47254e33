"""A large defined case takes short cuts, which must leave it the limits of a small one."""

import numpy as np
import pytest

pytestmark = pytest.mark.numerics


def judge(daemon, step, shapes, inputs, kernel, dtype="float32"):
    """The stats of what `kernel` makes of float32 inputs, which it gets in float64."""
    definition = {
        "inputs": [{"name": "a", "shape": "m k"}, {"name": "b", "shape": "k n"}],
        "steps": [step],
        "outputs": [{"name": "y", "dtype": dtype}],
    }
    spec = {"op": "custom:product", "definition": definition, "dtype": "float32", "seed": 1}
    job = daemon.post("jobs", spec | {"shapes": shapes, "inputs": inputs})
    a, b = (daemon.tensor(job, f"inputs/{k}", "float32").reshape(shapes[k]) for k in range(2))
    output = kernel(a.astype("float64"), b.astype("float64")).astype(dtype).tobytes()
    result = daemon.finish("jobs", daemon.ok("PUT", f"/v1/jobs/{job['id']}/output", output))
    assert result["verdict"] == "pass", result["summary"]
    return result["stats"]


@pytest.mark.parametrize("scale", [1, 2.0**-70], ids=["in float32", "too small for it"])
def test_a_radius_is_barely_wider_in_a_large_product(shared_daemon, scale):
    inputs = [{"values": [scale * (1 + k / 77) for k in range(64)]}, {"values": [0.3]}]
    small, large = (
        judge(
            shared_daemon, "y = a @ b", [[n, 64], [64, n]], inputs, lambda a, b: a @ b * 1.0000003
        )
        for n in (2, 128)
    )
    assert 0.9999 < large["limit_used"] / small["limit_used"] <= 1


@pytest.mark.parametrize(("dtype", "largest"), [("float32", 1), ("float16", 1), ("float16", 300)])
def test_draws_that_start_from_exact_values_give_the_usual_limits(shared_daemon, dtype, largest):
    """The products cancel, which leaves their noise alone. One term may outweigh the rest."""
    noise = np.random.default_rng(1)
    inputs = [{"values": [largest, *noise.normal(size=999)]}, {"normal": [0, 1]}]

    def pooled(rows):
        output = noise.normal(0, 0.02, (rows, 1500))
        shapes = [[rows, 1000], [1000, 1500]]
        step = "y = (a @ b - a @ b) * 1000"
        return judge(shared_daemon, step, shapes, inputs, lambda *_: output, dtype)["pooled"]

    below, above = pooled(89), pooled(90)  # around 2^27 terms
    assert above["rms"] == pytest.approx(below["rms"], rel=0.1)
    assert above["rms_limit"] == pytest.approx(below["rms_limit"], rel=0.2)
