"""Losses, whose one element gives a probe nothing to pool."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused.arithmetic import TILE, in_16_bits, log_sum_exp, padded, total, widen
from fused.family import ANY, WIDE, Family, up_to

IGNORED, SMOOTHING, TEMPERATURE = 0, 0.1, 2.0


def cross_entropy_reference(logits: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), labels, ignore_index=IGNORED, label_smoothing=SMOOTHING)


def cross_entropy(variant: str, logits: Tensor, labels: Tensor) -> Tensor:
    dtype, x = logits.dtype, logits.float()
    if variant not in ("normaliser_minus_logit", "no_max", "no_rescale", "padding_counted"):
        x = x - x.amax(1, keepdim=True)
    picked = x.gather(1, labels[:, None])
    rest = x.mean(1, keepdim=True)
    if variant == "smooths_other_classes":
        rest = (x.sum(1, keepdim=True) - picked) / (x.shape[1] - 1)
    normaliser = log_sum_exp(variant, x)
    losses = (1 - SMOOTHING) * (normaliser - picked) + SMOOTHING * (normaliser - rest)
    if variant == "16_bit_rows":
        losses = in_16_bits(losses, dtype)
    kept = labels != IGNORED
    return losses[kept].sum() / (len(x) if variant == "ignored_rows_counted" else kept.sum())


def distillation_reference(student: Tensor, teacher: Tensor) -> Tensor:
    log_q = F.log_softmax(student / TEMPERATURE, -1)
    log_p = F.log_softmax(teacher / TEMPERATURE, -1)
    return (log_p.exp() * (log_p - log_q)).sum(-1).mean() * TEMPERATURE**2


def distillation(variant: str, student: Tensor, teacher: Tensor) -> Tensor:
    pair = (teacher, student) if variant == "reversed" else (student, teacher)
    shifted = [(x - x.amax(-1, keepdim=True)) * (1 / TEMPERATURE) for x in widen(*pair)]
    log_q, log_p = (x - log_sum_exp(variant, x) for x in shifted)
    if variant == "log_of_softmax":
        log_q = (log_q.exp() + 1e-8).log()
    rows = total(variant, log_p.exp() * (log_p - log_q))
    if variant == "last_row_dropped":
        rows = rows[: max(len(rows) - 1, TILE)]
    scale = TEMPERATURE if variant == "temperature_not_squared" else TEMPERATURE**2
    return (rows.sum() * (scale / len(student))).to(student.dtype)


def logistic_reference(logits: Tensor, targets: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets)


def logistic(variant: str, logits: Tensor, targets: Tensor) -> Tensor:
    dtype, (x, t) = logits.dtype, widen(logits, targets)
    count = len(x)
    if variant == "padding_counted":
        x, t = padded(x), padded(t)
    if variant == "softplus_overflows":
        losses = x.exp().log1p() - x * t
    elif variant == "probabilities_clamped":
        p = x.sigmoid().clamp(1e-7, 1 - 1e-7)
        losses = -t * p.log() - (1 - t) * (1 - p).log()
    else:
        losses = torch.where(x > 0, x * (1 - t), -x * t) + (-x.abs()).exp().log1p()
    if variant == "mean_of_tile_means":
        return torch.stack([part.mean() for part in losses.split(TILE)]).mean().to(dtype)
    return (total(variant, losses, dtype)[0] / count).to(dtype)


FAMILIES = [
    Family(
        "cross_entropy",
        cross_entropy_reference,
        cross_entropy,
        axes=["n v", "n"],
        sizes={"n": 9, "v": 100},
        bounds=up_to(n=40) | {"v": {"min": 2, "max": 300}},
        index_ranges={1: [0, "v"]},
        sound=["online", "sequential", "normaliser_minus_logit"],
        faults={
            "no_max": ANY,
            "no_rescale": ANY,
            "tail_dropped": ANY,
            "padding_counted": ANY,
            "ignored_rows_counted": ANY,
            "smooths_other_classes": ANY,
            "16_bit_rows": ANY,
        },
    ),
    Family(
        "distillation_loss",
        distillation_reference,
        distillation,
        axes=["n v", "n v"],
        sizes={"n": 9, "v": 100},
        bounds=up_to(n=70, v=200),
        sound=["online", "sequential"],
        faults={
            "reversed": ANY,
            "temperature_not_squared": ANY,
            "log_of_softmax": ANY,
            "last_row_dropped": ANY,
        },
    ),
    Family(
        "logistic_loss",
        logistic_reference,
        logistic,
        axes=["n", "n"],
        sizes={"n": 300},
        bounds=up_to(n=2048),
        domains={1: [0, 1]},
        sound=["sequential", "pairwise"],
        faults={
            "softplus_overflows": ANY,
            "probabilities_clamped": ANY,
            "padding_counted": ANY,
            "mean_of_tile_means": WIDE,
            "16_bit_accumulator": ANY,
        },
    ),
]
