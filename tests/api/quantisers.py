"""Sound kernels for each quantised format, on other people's libraries where those are light, and
the faults that such kernels get. They take and give NumPy arrays, in their ops' order."""

from dataclasses import dataclass

import gguf
import ml_dtypes
import numpy as np

F32 = np.float32
E2M1, E4M3 = ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e4m3fn
RULES = ("floor", "ceil", "even", "rceil")


def inverse(scales):
    return np.divide(1, scales, out=np.zeros_like(scales), where=scales != 0)


def nibbles(words):
    """Each byte's low one first."""
    data = np.ascontiguousarray(words).view(np.uint8)
    return np.stack([data & 15, data >> 4], -1).reshape(len(words), -1)


def from_nibbles(codes):
    return np.ascontiguousarray(codes[:, 0::2] | codes[:, 1::2] << 4)


def spread(scales, shape):
    """Gives each element its tile's scale."""
    scales = scales.astype(F32).reshape(len(scales), -1)
    return scales.repeat(shape[0] // len(scales), 0).repeat(shape[1] // scales.shape[1], 1)


def peaks(x, rows, columns):
    tiles = np.abs(x.astype(F32)).reshape(len(x) // rows, rows, -1, columns)
    return tiles.max((1, 3))


def rounded(x, element, truncates=False):
    """To the nearest, saturating."""
    if element == np.int8:
        return (np.trunc if truncates else np.rint)(x).astype(element)
    top = float(ml_dtypes.finfo(element).max)
    nearest = np.clip(x, -top, top).astype(element)
    went_out = truncates & (np.abs(nearest.astype(F32)) > np.abs(x))
    return (nearest.view(np.uint8) - went_out).view(element)


class Format:
    block = 1  # k is a multiple of it
    rows = 1  # and n of this
    x_format = None  # of a matmul's packed x
    is_transposed = False

    def factor(self, *tensors):
        """x, as a matmul sees it."""
        return FORMATS[self.x_format].decode(*tensors) if self.x_format else tensors[0].astype(F32)

    def matmul(self, *tensors):
        count = len(tensors) // 2 if self.x_format else 1
        w = self.decode(*tensors[count:])
        return self.factor(*tensors[:count]) @ (w if self.is_transposed else w.T)


@dataclass
class Scaled(Format):
    element: type
    rows_per_scale: int | None  # None for all
    columns_per_scale: int | None
    x_format: str

    def __post_init__(self):
        self.rows, self.block = self.rows_per_scale or 1, self.columns_per_scale or 1

    def decode(self, w, scales):
        return w.astype(F32) * spread(scales, w.shape)

    def encode(self, x, min_scale=0.0, truncates=False):
        tile = (self.rows_per_scale or len(x), self.columns_per_scale or x.shape[1])
        scales = peaks(x, *tile) / F32(127 if self.element == np.int8 else 448)
        scales = np.maximum(scales, F32(min_scale))
        w = rounded(x.astype(F32) * spread(inverse(scales), x.shape), self.element, truncates)
        return w, scales if self.columns_per_scale else scales[:, 0]


def to_values(w, element):
    return (nibbles(w) if element == E2M1 else w).view(element).astype(F32)


def to_storage(codes):
    if codes.dtype == E2M1:
        return from_nibbles(codes.view(np.uint8))
    return codes if ml_dtypes.finfo(codes.dtype).bits == 8 else codes.view(np.uint8)


@dataclass
class Mx(Format):
    element: type
    x_format: str
    block = 32

    def decode(self, w, scales):
        values = to_values(w, self.element)
        return values * spread(scales.view(ml_dtypes.float8_e8m0fnu), values.shape)

    def encode(self, x, scale_rule=0, truncates=False):
        info = ml_dtypes.finfo(self.element)
        peak = np.maximum(peaks(x, 1, 32).astype(np.float64), 1e-60)
        fraction, exponent = np.frexp(peak)
        floor = exponent - info.maxexp
        exponents = {
            "floor": floor,
            "ceil": floor + (fraction > 0.5),
            "even": floor + (fraction >= 1 - 2.0 ** -(info.nmant + 2)),
            "rceil": np.ceil(np.log2(peak / float(info.max))),
        }[RULES[scale_rule]].clip(-127, 127)
        scaled = x.astype(F32) * spread(2.0**-exponents, x.shape)
        w = to_storage(rounded(scaled, self.element, truncates))
        return w, (exponents + 127).astype(np.uint8)


class Nvfp4(Format):
    block, x_format = 16, "nvfp4"

    def decode(self, w, scales, tensor_scale):
        values = to_values(w, E2M1)
        return values * spread(scales.astype(F32) * tensor_scale, values.shape)

    def encode(self, x, tensor_scale, min_scale=0.0, truncates=False):
        scales = rounded(np.maximum(peaks(x, 1, 16) / 6 / tensor_scale, F32(min_scale)), E4M3)
        scaled = x.astype(F32) * spread(inverse(scales.astype(F32) * tensor_scale), x.shape)
        return to_storage(rounded(scaled, E2M1, truncates)), scales


@dataclass
class Gguf(Format):
    kind: gguf.GGMLQuantizationType
    block: int

    def decode(self, w):
        return gguf.dequantize(np.ascontiguousarray(w), self.kind)

    def encode(self, x):
        return (gguf.quantize(np.ascontiguousarray(x, F32), self.kind),)

    def factor(self, x):
        return FORMATS["q8_0"].decode(*FORMATS["q8_0"].encode(x))


class Q4K(Gguf):
    """gguf writes neither Q4_K nor the Q8_K that x is rounded to."""

    def encode(self, x, truncates=False, span=1):
        """Each 32 values' codes reach from the least or zero to the greatest, times `span`."""
        parts = x.astype(float).reshape(-1, 8, 32)
        depth = np.maximum(-parts.min(-1), 0) + 0.0
        wanted = span * np.stack([(parts.max(-1) + depth) / 15, depth], 1)
        unit = wanted.max(-1, keepdims=True) / 63
        halves, sixes = unit.astype(np.float16), np.rint(wanted * inverse(unit)).astype(np.uint8)
        scale, offset = (sixes * halves.astype(float)).transpose(1, 0, 2)[..., None]
        codes = (np.trunc if truncates else np.rint)((parts + offset) * inverse(scale))
        codes = codes.clip(0, 15).astype(np.uint8)
        first, last = sixes[..., :4], sixes[..., 4:]
        fields = [halves.view(np.uint8), first | last >> 4 << 6, last[:, 0] & 15 | last[:, 1] << 4]
        fields.append(codes[:, 0::2] | codes[:, 1::2] << 4)
        blocks = np.concatenate([field.reshape(len(parts), -1) for field in fields], -1)
        return (blocks.reshape(len(x), -1),)

    def factor(self, x):
        return FORMATS["int8"].decode(*FORMATS["int8"].encode(x.reshape(-1, 256))).reshape(x.shape)


@dataclass
class Int4(Format):
    block: int
    zero_offset: int = 0
    is_awq: bool = False
    rows, is_transposed = 8, True
    AWQ_ORDER = (0, 2, 4, 6, 1, 3, 5, 7)

    def across(self, words):
        """The codes of words that are packed along n."""
        codes = nibbles(words).reshape(len(words), -1, 8)
        order = np.argsort(self.AWQ_ORDER) if self.is_awq else np.arange(8)
        return codes[..., order].reshape(len(words), -1)

    def decode(self, w, scales, zeros):
        codes = self.across(w) if self.is_awq else nibbles(w.T).T
        zero = spread(self.across(zeros) + self.zero_offset, codes.shape)
        return (codes - zero) * spread(scales, codes.shape)

    def encode(self, x, scales, zeros, truncates=False):
        zero = spread(self.across(zeros) + self.zero_offset, x.shape)
        scaled = x.astype(F32) / spread(scales, x.shape) + zero
        codes = (np.trunc if truncates else np.rint)(scaled).clip(0, 15).astype(np.uint8)
        if not self.is_awq:
            return (from_nibbles(codes.T).view(np.int32).T,)
        ordered = codes.reshape(len(x), -1, 8)[..., self.AWQ_ORDER]
        return (from_nibbles(ordered.reshape(x.shape)).view(np.int32),)


FORMATS = {
    name + suffix: Scaled(element, *tile, name + suffix.replace("block", "group"))
    for name, element in {"int8": np.int8, "fp8": E4M3}.items()
    for suffix, tile in {
        "": (1, None),
        "_tensor": (None, None),
        "_group": (1, 128),
        "_block": (128, 128),
    }.items()
}
FORMATS |= {
    name: Mx(element, name)
    for name, element in {
        "mxfp8": E4M3,
        "mxfp8_e5m2": ml_dtypes.float8_e5m2,
        "mxfp6_e2m3": ml_dtypes.float6_e2m3fn,
        "mxfp6_e3m2": ml_dtypes.float6_e3m2fn,
        "mxfp4": E2M1,
    }.items()
}
FORMATS["nvfp4"] = Nvfp4()
FORMATS["q4_0"] = Gguf(gguf.GGMLQuantizationType.Q4_0, 32)
FORMATS["q8_0"] = Gguf(gguf.GGMLQuantizationType.Q8_0, 32)
FORMATS["q4_k"] = Q4K(gguf.GGMLQuantizationType.Q4_K, 256)
FORMATS |= {
    name + suffix: Int4(group, name == "gptq", name == "awq")
    for name in ("gptq", "gptq_v2", "awq")
    for suffix, group in {"": 128, "_64": 64, "_32": 32}.items()
}


def fp8_unit_matmul(a, b, kept_bits):
    """Adds 32 terms at a time to the sum, each first cut to so many bits below the greatest."""
    total = np.zeros((len(a), len(b), 1))
    for first in range(0, a.shape[1], 32):
        terms = a[:, None, first : first + 32].astype(float) * b[:, first : first + 32].astype(
            float
        )
        terms = np.concatenate([total, terms], -1)
        step = 2.0 ** (np.frexp(np.abs(terms).max(-1, keepdims=True))[1] - 1 - kept_bits)
        total = (np.trunc(terms / step) * step).sum(-1, keepdims=True)
    return total[..., 0]


def _swapped(w):
    data = np.ascontiguousarray(w).view(np.uint8)
    return (data >> 4 | data << 4).view(w.dtype)


def _in_blocks(w, size, part, change):
    """Changes one part of each of a GGUF tensor's blocks."""
    blocks = w.reshape(len(w), -1, size).copy()
    blocks[..., part] = change(blocks[..., part])
    return blocks.reshape(w.shape)


def _next(scales):
    return np.roll(scales, -1, 1)


def _reading(name, change):
    return name, lambda *tensors: FORMATS[name].decode(*change(*tensors))


def _writing(name, change):
    return name, lambda *inputs: change(*FORMATS[name].encode(*inputs))


def _q8_0_by_the_rounded_scale(x):
    scales = (peaks(x, 1, 32) / 127).astype(np.float16)
    codes = np.rint(x.astype(F32) * spread(inverse(scales.astype(F32)), x.shape)).clip(-127, 127)
    parts = [scales[..., None].view(np.int8), codes.astype(np.int8).reshape(*scales.shape, 32)]
    return (np.concatenate(parts, -1).view(np.uint8).reshape(len(x), -1),)


FAULTY_DECODERS = {
    "mxfp4 swaps nibbles": _reading("mxfp4", lambda w, s: (_swapped(w), s)),
    "nvfp4 swaps nibbles": _reading("nvfp4", lambda w, s, t: (_swapped(w), s, t)),
    "q4_0 swaps nibbles": _reading("q4_0", lambda w: [_in_blocks(w, 18, np.s_[2:], _swapped)]),
    "mxfp8 takes the next scale": _reading("mxfp8", lambda w, s: (w, _next(s))),
    "fp8_block takes the next scale": _reading("fp8_block", lambda w, s: (w, _next(s))),
    "q8_0 takes the next scale": _reading("q8_0", lambda w: [_in_blocks(w, 34, np.s_[:2], _next)]),
    "q4_k loses its scales' high bits": _reading(
        "q4_k", lambda w: [_in_blocks(w, 144, np.s_[4:12], lambda part: part & 63)]
    ),
    "nvfp4 ignores the tensor's scale": _reading("nvfp4", lambda w, s, t: (w, s, 1)),
    "gptq doesn't add one to zeros": ("gptq", FORMATS["gptq_v2"].decode),
    "gptq_v2 adds one to zeros": ("gptq_v2_32", FORMATS["gptq_32"].decode),
    "awq takes the next group's zeros": _reading("awq_32", lambda w, s, z: (w, s, _next(z.T).T)),
    "awq swaps nibbles": _reading("awq", lambda w, s, z: (_swapped(w), s, z)),
}
FAULTY_QUANTISERS = {
    f"{name} truncates": (name, lambda *inputs, f=name: FORMATS[f].encode(*inputs, truncates=True))
    for name in ("int8", "fp8_group", "mxfp6_e2m3", "mxfp4", "nvfp4", "awq_32", "q4_k")
} | {
    "mxfp4 swaps nibbles": _writing("mxfp4", lambda w, s: (_swapped(w), s)),
    "mxfp8 writes the next scale": _writing("mxfp8", lambda w, s: (w, _next(s))),
    "int8 writes a float16 scale": _writing("int8", lambda w, s: (w, F32(s.astype(np.float16)))),
    "q8_0 divides by the rounded scale": ("q8_0", _q8_0_by_the_rounded_scale),
    "q4_k loses its scales' high bits": _writing(
        "q4_k", lambda w: [_in_blocks(w, 144, np.s_[4:12], lambda part: part & 63)]
    ),
    "q4_0 mistakes the scale's sign": ("q4_0", lambda x: FORMATS["q4_0"].encode(-x)),
    "gptq doesn't add one to zeros": ("gptq", FORMATS["gptq_v2"].encode),
}
