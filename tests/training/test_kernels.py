"""The C kernels and the PyTorch path, against their slow twins."""

import math
import os
import signal
import sys
import threading

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import robustnlp as rn
from robustnlp import _core
from robustnlp.training._ascent import Ascent, AscentRule
from robustnlp.training._flood import flooded_cross_entropy
from tests.reference import flood as reference_flood
from tests.reference import perturb as reference
from tests.training.support import adversarial_gradient, make_batch, tiny

SHAPES = st.tuples(st.integers(1, 4), st.integers(1, 5), st.sampled_from([1, 3, 8, 32, 33, 75]))
SCALES = st.sampled_from([1.0, 1e-12, 1e-21, 1e-30, 1e19, 1e30])
RADII = st.sampled_from([0.0, 0.05, 0.4, math.inf])
SEEDS = st.integers(0, 2**32)


def random_problem(shape, scale, seed):
    """A mask with holes, and gradients in which some examples or tokens are zero or not finite."""
    generator = np.random.default_rng(seed)
    mask = generator.random(shape[:2]) < 0.75
    gradients = (generator.normal(size=(3, *shape)) * scale).astype(np.float32)
    for gradient in gradients:
        gradient[generator.random(shape[0]) < 0.15] = 0
        gradient[generator.random(shape[:2]) < 0.15] = 0
        gradient[generator.random(shape[:2]) < 0.05, 0] = generator.choice([np.nan, np.inf, -np.inf])
    return mask, gradients


def path_of(ascent, gradients, start=None):
    """Every point of the loop, as (delta, tokens)."""
    points, remaining = [], iter(gradients)

    def look():
        points.append([part if part is None else part.cpu().numpy().copy() for part in (ascent.delta, ascent.tokens)])

    def gradient():
        if start and not points:
            start()
        look()
        return torch.from_numpy(next(remaining)).to(ascent.delta.device)

    ascent.run(len(gradients), gradient)
    look()
    return points


@settings(max_examples=60)
@given(shape=SHAPES, scale=SCALES, radius=RADII, norm=st.sampled_from(["l2", "linf"]), seed=SEEDS)
def test_each_step_matches_the_twin(device, shape, scale, radius, norm, seed):
    mask, gradients = random_problem(shape, scale, seed)
    ascent = Ascent(torch.from_numpy(mask).to(device), shape[2], AscentRule(0.1, 0.2, radius, norm))
    points = path_of(ascent, gradients)
    for (before, _), (after, _), gradient in zip(points, points[1:], gradients, strict=False):
        np.testing.assert_allclose(after, reference.step(before, gradient, mask, 0.1, radius, norm), atol=1e-6)


@settings(max_examples=60)
@given(shape=SHAPES, scale=SCALES, radius=RADII, seed=SEEDS)
def test_each_token_step_matches_the_twin(device, shape, scale, radius, seed):
    mask, gradients = random_problem(shape, scale, seed)
    ascent = Ascent(torch.from_numpy(mask).to(device), shape[2], AscentRule(0.1, 0.2, radius, "l2"), with_tokens=True)

    def start():
        ascent.tokens.normal_(0, 0.05).mul_(ascent.mask[..., None])
        ascent.project_jointly()

    points = path_of(ascent, gradients, start)
    assert np.linalg.norm(sum(points[0]), axis=(1, 2)).max() <= radius + 1e-6
    for before, after, gradient in zip(points, points[1:], gradients, strict=False):
        np.testing.assert_allclose(after, reference.token_step(*before, gradient, mask, 0.1, radius), atol=1e-6)


@pytest.mark.parametrize("norm", ["l2", "linf"])
def test_the_start_is_uniform_and_follows_the_seed(device, norm):
    mask = make_batch(device, (30, 10, 30))["attention_mask"].bool()

    def start(seed):
        torch.manual_seed(seed)
        return Ascent(mask, 301, AscentRule(0.1, 0.5, math.inf, norm)).run(0, None)

    delta = start(0)
    assert torch.equal(delta, start(0))
    assert not torch.equal(delta, start(1))
    assert not torch.equal(delta[0], delta[2])
    assert not delta[~mask].any()
    for row, real in zip(delta, mask, strict=True):
        values = row[real].flatten().cpu() / (0.5 if norm == "linf" else 0.5 / math.sqrt(row[real].numel()))
        assert (values.sort().values - torch.linspace(-1, 1, len(values))).abs().max() < 0.08
        assert values.abs().max() <= 1 + 1e-6


def test_a_subnormal_gradient_still_makes_a_whole_step(device):
    ascent = Ascent(torch.ones(1, 2, dtype=torch.bool, device=device), 20, AscentRule(0.5, 0, math.inf, "l2"))
    assert ascent.run(1, lambda: torch.full((1, 2, 20), 1e-44, device=device)).norm().item() == pytest.approx(0.5)


@pytest.mark.parametrize(("norm", "with_tokens"), [("l2", False), ("linf", False), ("l2", True)])
def test_results_depend_on_neither_threads_nor_instruction_set(norm, with_tokens):
    mask, gradients = random_problem((24, 90, 777), 1.0, seed=0)
    gradients = np.nan_to_num(gradients, posinf=1, neginf=-1)
    results = set()
    for threads, portable in [(1, True), (1, False), (3, False)]:
        ascent = Ascent(torch.from_numpy(mask), 777, AscentRule(0.1, 0.1, 0.15, norm), with_tokens=with_tokens)
        _core.ascend((*ascent.for_core()[:-2], threads, portable), 7, 3, iter(gradients).__next__)
        results.add(ascent.delta.numpy().tobytes() + (ascent.tokens.numpy().tobytes() if with_tokens else b""))
    assert len(results) == 1


@settings(max_examples=60)
@given(rows=st.integers(1, 6), classes=st.integers(2, 20), level=st.sampled_from([0, 0.5, 2, 50]), seed=SEEDS)
def test_the_flooded_cross_entropy_matches_the_twin(device, rows, classes, level, seed):
    generator = np.random.default_rng(seed)
    values = generator.normal(0, 3, (rows, classes)).astype(np.float32)
    labels = np.where(generator.random(rows) < 0.2, -100, generator.integers(classes, size=rows))
    logits = torch.tensor(values, device=device, requires_grad=True)
    loss = flooded_cross_entropy(logits, torch.tensor(labels), level)
    (3 * loss.flooded).backward()
    flooded, raw, gradient = reference_flood.flooded_cross_entropy(values, labels, level)
    assert [loss.flooded.item(), loss.raw.item()] == pytest.approx([flooded, raw], rel=1e-5, abs=1e-6)
    assert loss.sign == (-1 if raw < level else 1)
    np.testing.assert_allclose(logits.grad.cpu(), 3 * gradient, atol=1e-5)


def test_a_confident_example_keeps_its_gradients_direction(device):
    logits = torch.tensor([[1030.0, 1000.0]], device=device, requires_grad=True)
    flooded_cross_entropy(logits, torch.tensor([0]), 0).flooded.backward()
    assert (logits.grad[0] / math.exp(-30)).tolist() == pytest.approx([-1, 1], rel=1e-4)


def small_ascent():
    return Ascent(torch.ones(2, 3, dtype=torch.bool), 4, AscentRule(0.1, 0.1, 1.0, "l2"))


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt(), StopIteration()])
def test_the_callbacks_exception_comes_out_intact(error):
    def failing():
        raise error

    with pytest.raises(type(error)) as caught:
        small_ascent().run(3, failing)
    assert caught.value is error
    assert caught.traceback[-1].name == "failing"


@pytest.mark.usefixtures("no_garbage_collection")
def test_ctrl_c_stops_the_loop():
    gradient = np.ones((2, 3, 4), np.float32)
    timer = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        _core.ascend(small_ascent().for_core(), 0, 2**60, lambda: gradient)
    timer.join()


@pytest.mark.usefixtures("no_garbage_collection")
def test_the_binding_leaks_no_reference():
    fields, good, bad = small_ascent().for_core(), np.ones((2, 3, 4), np.float32), np.ones(3)
    before = [sys.getrefcount(array) for array in (fields[0], good, bad)]
    _core.ascend(fields, 0, 5, lambda: good)
    with pytest.raises(ValueError, match="the gradient must be"):
        _core.ascend(fields, 0, 5, lambda: bad)
    assert [sys.getrefcount(array) for array in (fields[0], good, bad)] == before


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros((2, 3, 4)), "contiguous float32"),
        (0, np.zeros((2, 3, 8), np.float32)[..., ::2], "contiguous float32"),
        (0, np.zeros((2, 3, 4), ">f4"), "contiguous float32"),
        (0, np.frombuffer(bytes(96), np.float32).reshape(2, 3, 4), "read-only"),
        (0, np.zeros((2, 3, 5), np.float32), "gradient has the wrong shape"),
        (1, np.zeros((2, 3, 3), np.float32), "tokens has the wrong shape"),
        (2, np.ones((2, 2), bool), "mask has the wrong shape"),
        (4, -1.0, "out of range"),
        (6, math.nan, "out of range"),
    ],
)
def test_the_binding_refuses_what_it_cannot_read_safely(position, value, message):
    fields = list(small_ascent().for_core())
    fields[position] = value
    with pytest.raises(ValueError, match=message):
        _core.ascent_step(tuple(fields), np.ones((2, 3, 4), np.float32))


def threaded_step_lengths(_):
    ascent = Ascent(torch.ones(8, 256, dtype=torch.bool), 768, AscentRule(0.25, 0, math.inf, "l2"))
    _core.ascent_step((*ascent.for_core()[:-2], 3, False), np.ones((8, 256, 768), np.float32))
    return np.linalg.norm(ascent.delta.numpy().astype(np.float64), axis=(1, 2)).tolist()


def test_threads_work_in_a_forked_worker():
    threaded_step_lengths(None)
    loader = torch.utils.data.DataLoader(
        [0], num_workers=1, multiprocessing_context="fork", collate_fn=threaded_step_lengths, timeout=60
    )
    assert next(iter(loader)) == pytest.approx([0.25] * 8)


def test_training_on_the_cpu_calls_every_kernel(monkeypatch):
    calls = []

    def spy(name):
        kernel = getattr(_core, name)
        monkeypatch.setattr(_core, name, lambda *args: (calls.append((name, args)), kernel(*args))[1])

    for name in ("ascend", "project_jointly", "flooded_cross_entropy"):
        spy(name)
    for name in ("start_in_torch", "step_in_torch", "_project"):
        monkeypatch.delattr(Ascent, name)

    adversarial_gradient(rn.FreeLB(steps=3, flood=0.1), tiny(), make_batch())
    assert [name for name, _ in calls] == ["ascend"] + ["flooded_cross_entropy"] * 3
    assert calls[1][1][2] == 0.1

    calls.clear()
    adversarial_gradient(rn.TAVAT(steps=2), tiny(), make_batch())
    assert [name for name, _ in calls] == ["ascend", "project_jointly"] + ["flooded_cross_entropy"] * 2
    fields, _, ascents, _ = calls[0][1]
    assert ascents == 1
    assert fields[1].any()
