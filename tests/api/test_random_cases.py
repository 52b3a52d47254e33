"""Seeded random cases over the catalogue: any shape, fill and layout that is accepted must pass."""

import random

import pytest

pytestmark = pytest.mark.numerics


def random_layout(rng, shape, may_overlap):
    steps = [0, 1, 2, 7] if may_overlap else []
    strides, covered = [0] * len(shape), rng.choice([1, 2])
    for axis in rng.sample(range(len(shape)), len(shape)):
        strides[axis] = rng.choice([covered, covered, *steps])
        covered *= max(shape[axis], 1)
    tile = [extent + rng.randrange(3) for extent in shape]
    return rng.choice([{}, {"storage": tile}, {"strides": strides, "offset": rng.randrange(3)}])


def random_fill(rng):
    ranges = [{"uniform": [0, 1]}, {"normal": [1, 3]}, {"values": [1, 0, 1]}]
    return rng.choice([{}, {"class": "wide"}, {"class": "special"}, *ranges])


def random_case(rng, op):
    shape = [rng.choice([0, 1, 1, 2, 3, 5, 17, 33]) for _ in range(rng.randrange(4))]
    shapes = [shape] + [
        [rng.choice([extent, 1]) for extent in shape[rng.randint(0, len(shape)) :]]
        for _ in range(op["inputs"] - 1)
    ]
    spec = {"op": op["name"], "dtype": rng.choice(op["dtypes"]), "seed": rng.randrange(1 << 53)}
    if op["name"] == "pow_scalar":
        shapes = shapes[:1]
    if op["name"] == "cast":
        spec["output"] = {"dtype": rng.choice(op["dtypes"])}
    spec["inputs"] = [random_fill(rng) | random_layout(rng, own, True) for own in shapes]
    spec["output"] = spec.get("output", {}) | random_layout(rng, shape, False)
    return spec | {"shapes": shapes, "keep": True}


@pytest.mark.heavy
def test_elementwise_cases_pass_and_so_does_their_expected_output(shared_daemon):
    rng = random.Random(1)
    ops = [op for op in shared_daemon.get("/v1/ops")["items"] if op["kind"] == "elementwise"]
    for _ in range(400):
        job = shared_daemon.job(**random_case(rng, rng.choice(ops)))
        assert job["verdict"] == "pass", (job["summary"], job["spec"])
        expected = shared_daemon.get(f"/v1/jobs/{job['id']}/expected")
        again = job["spec"] | {"backend": "external", "tolerance": "exact"}
        upload = shared_daemon.ok("POST", "/v1/jobs", again)
        upload = shared_daemon.ok("PUT", f"/v1/jobs/{upload['id']}/output", expected)
        assert (upload["verdict"], upload["case"]) == ("pass", job["case"]), upload["summary"]
