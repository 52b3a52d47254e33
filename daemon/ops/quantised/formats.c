#include "daemon/ops/quantised/formats.h"

#define PACKED(name, shape, dtype, ...)                                                            \
    { name, shape, KV_FIXED_DTYPE, .fixed = dtype, .is_constant = true, __VA_ARGS__ }
#define FLOAT_SCALES(name, shape, usual)                                                           \
    PACKED(name, shape, KV_FLOAT32, .domain = KV_POSITIVE, .normal = {usual, (usual) / 2})

#define MIN_SCALE                                                                                  \
    .quantiser_param = {"min_scale", NULL, KV_PARAM_REAL, 0, "A smaller scale is raised to this"}

/* How a tensor's elements are stored: as a dtype, one code to a byte, or two with the first in the
 * low nibble. */
#define READ_VALUES "codes = reshape(w, tiles);"
#define WRITE_VALUES "w = answer(codes, w);"
#define READ_BYTES "codes = reshape(from_bits(w, kind), tiles);"
#define WRITE_BYTES "w = answer(to_bits(codes, kind), w);"
#define READ_NIBBLES "codes = reshape(from_bits(unpack(w, 4, 2), kind), tiles);"
#define WRITE_NIBBLES "w = answer(pack(reshape(to_bits(codes, kind), n, k // 2, 2), 4), w);"

/* Each tile has one scale. A tile of zeros may have any. */
#define PER_TILE "[tiles[0], 1, tiles[2], 1]"
#define FIND_PEAKS "x = reshape(float32(x), tiles); peak = amax(abs(x), [1, 3], true);"
#define DECODE_TILES "y = reshape(multiply_add(codes, scale), n, k)"

#define SCALED(dtype, deviation, element, scales_shape, tiles)                                     \
    .tensors = {PACKED("w", "n k", dtype, .normal = {0, deviation}),                               \
                FLOAT_SCALES("scales", scales_shape, 0.01)},                                       \
    .written = 2, MIN_SCALE, .constants = "kind, top = " element "; tiles = " tiles,               \
    .read = READ_VALUES "scale = reshape(scales, " PER_TILE ")", .decode = DECODE_TILES,           \
    .choose =                                                                                      \
        FIND_PEAKS "scale = round_to(maximum(peak / top, min_scale), 'e8m23', scale, peak == 0);"  \
                   "codes = round_to(x * where(scale == 0, 0, 1 / scale), kind, codes)",           \
    .write = WRITE_VALUES "scales = answer(scale, scales)"
#define INT8(...) SCALED(KV_INT8, 0, "['int8', 127]", __VA_ARGS__)
#define FP8(...) SCALED(KV_FLOAT8_E4M3FN, 112, "['e4m3', 448]", __VA_ARGS__)
#define BY_ROW "n", "[n, 1, 1, k]"
#define BY_TENSOR "1", "[1, n, 1, k]"
#define BY_GROUP "n k/128", "[n, 1, k // 128, 128]"
#define BY_BLOCK "n/128 k/128", "[n // 128, 128, k // 128, 128]"

static const char *const scale_rules[] = {"floor", "ceil", "even", "rceil", NULL};

/* `top` is the element's greatest value, `power` the greatest power of two, and `carry` the least
 * value that its precision would round to twice that. */
#define MX(w, storage, element, least_scale, most_scale)                                           \
    .block = 32,                                                                                   \
    .tensors = {w, PACKED("scales", "n k/32", KV_UINT8, .range = {#least_scale, #most_scale})},    \
    .written = 2,                                                                                  \
    .quantiser_param =                                                                             \
        {"scale_rule",                                                                             \
         NULL,                                                                                     \
         KV_PARAM_INTEGER,                                                                         \
         0,                                                                                        \
         "How a block's scale follows from its greatest magnitude: 0 to 3, for floor, ceil, "      \
         "even or rceil",                                                                          \
         .words = scale_rules},                                                                    \
    .constants = "kind, top, power, carry = " element "; tiles = [n, 1, k // 32, 32]",             \
    .read = READ_##storage "scale = reshape(from_bits(scales, 'e8m0'), " PER_TILE ")",             \
    .decode = DECODE_TILES,                                                                        \
    .choose = FIND_PEAKS                                                                           \
        "wanted = where(scale_rule < 2, multiply_add(peak, 1 / power),"                            \
        " peak / where(scale_rule == 2, carry / 2, top));"                                         \
        "scale = round_to(wanted, 'e8m0', scale, peak == 0, where(scale_rule % 2, 'up', 'down'));" \
        "codes = round_to(x / scale, kind, codes)",                                                \
    .write = WRITE_##storage "scales = answer(to_bits(scale, 'e8m0'), scales)"
#define SIX_BITS PACKED("w", "n k", KV_UINT8, .range = {"0", "63"})
#define FOUR_BITS PACKED("w", "n k/2", KV_UINT8, .range = {"0", "255"})

/* ggml finds the codes with the scale as it is, and only then rounds that to float16. */
#define GGUF(size, length)                                                                         \
    .block = (length),                                                                             \
    .tensors = {PACKED("w", "n k*" #size "/" #length, KV_UINT8, .range = {"0", "255"})},           \
    .constants = "size, count = [" #length ", k // " #length "]"
#define READ_HALF "bits = pack(blocks[..., None, :2], 8); scale = from_bits(bits, 'e5m10');"
#define WRITE_BLOCKS(codes)                                                                        \
    "w = answer(concat([unpack(to_bits(scale[..., 0], 'e5m10'), 8, 2), " codes "], -1), w)"
#define ROUND_TO_Q8(rows, scale_kind)                                                              \
    "blocks = reshape(float32(x), " rows ", count, size);"                                         \
    "unrounded = amax(abs(blocks), -1, true) / 127;"                                               \
    "scaled = blocks * where(unrounded == 0, 0, 1 / unrounded);"                                   \
    "scale_kind = '" scale_kind "';"
#define ROUND_X(scale_kind)                                                                        \
    ROUND_TO_Q8("m", scale_kind)                                                                   \
    "rounded = round_to(scaled, 'int8') * round_to(unrounded, scale_kind);"                        \
    "x = where(quantize_x, reshape(rounded, m, k), x)"

/* Each 32 values of a Q4_K block have a scale and an offset: six bits each, times a float16. */
#define K_FACTORS                                                                                  \
    "scale, offset = unbind(reshape(multiply_add(sixes, halves), n, count, 2, 4, 2, 1), 2);"

/* ggml searches for those, so the kernel's own stand, unless its error is above the worst that
 * plain ones could have: those that span each 32 values and zero. */
#define K_PLAIN                                                                                    \
    "x = reshape(float32(x), n, count, 4, 2, 32); depth = maximum(-amin(x, -1), 0);"               \
    "wanted = flatten(stack([(amax(x, -1) + depth) / 15, depth], 2), -2);"                         \
    "unit = amax(wanted, -1, true) / 63; plain = wanted / maximum(unit, 1e-30);"
#define K_OWN_ERROR                                                                                \
    "halves = round_to(unit, 'e5m10', halves, true); sixes = round_to(plain, 'int8', sixes, "      \
    "true);" K_FACTORS                                                                             \
    "codes = round_to((x + offset) / where(scale == 0, 1, scale), 'uint4', codes, scale == 0);"    \
    "error = mean(square(multiply_add(codes, scale, -offset) - x), [2, 3, 4])[..., None, None];"
#define K_WORST_ERROR                                                                              \
    "scale_error, offset_error = split(unit / 2 + 63 * (unit * 2.0 ** -11 + 2.0 ** -25), 2, 2);"   \
    "worst = mean(square(wanted[:, :, :1] / 2 + 15 * scale_error + offset_error), -1, true);"

/* Eight codes to an int32, and a scale and a zero point to each group of k. */
#define WORDS(name, shape) PACKED(name, shape, KV_INT32, .range = {"-2 ** 31", "2 ** 31 - 1"})
#define INT4(group, w_shape)                                                                       \
    .block = (group),                                                                              \
    .tensors = {WORDS("w", w_shape),                                                               \
                {"scales", "k/" #group " n", KV_SAME_DTYPE, KV_POSITIVE, .normal = {0.25, 0.125},  \
                 .is_constant = true},                                                             \
                WORDS("zeros", "k/" #group " n/8")},                                               \
    .written = 1, .is_transposed = true,                                                           \
    .decode = "y = reshape(multiply_add(codes - zero, scales[:, None]), k, n)",                    \
    .split = "scale = float32(scales[:, None]);"                                                   \
             "terms = [mT(reshape(codes * scale, k, n)),"                                          \
             " mT(reshape(broadcast_to(-zero * scale, tiles), k, n))]",                            \
    .choose = "codes = round_to(reshape(x, tiles) / scales[:, None] + zero, 'uint4', codes)"
#define GPTQ(group, less)                                                                          \
    INT4(group, "k/8 n"), .zeros_are_less_one = (less),                                            \
                          .constants = "tiles = [k // " #group ", " #group ", n]",                 \
                          .read = "codes = reshape(mT(unpack(w, 4, 8)), tiles);"                   \
                                  "zero = reshape(unpack(zeros, 4, 8), tiles[0], 1, n) + " #less,  \
                          .write = "w = answer(pack(mT(reshape(codes, k // 8, 8, n)), 4), w)"
#define AWQ(group)                                                                                 \
    INT4(group, "k n/8"),                                                                          \
        .constants = "tiles = [k // " #group ", " #group ", n]",                                   \
        .read = "codes = reshape(mT(reshape(unpack(w, 4, 8), k, n // 8, 2, 4)), tiles);"           \
                "zero = mT(reshape(unpack(zeros, 4, 8), tiles[0], n // 8, 2, 4));"                 \
                "zero = reshape(zero, tiles[0], 1, n)",                                            \
        .write = "w = answer(pack(flatten(mT(reshape(codes, k, n // 8, 4, 2)), -2), 4), w)"

const kv_quantised_format kv_formats[] = {
    {"int8", "int8_row", "int8, with a float32 scale for each row", 1, INT8(BY_ROW),
     .x_format = "int8"},
    {"int8_tensor", NULL, "int8, with one float32 scale", 1, INT8(BY_TENSOR),
     .x_format = "int8_tensor"},
    {"int8_group", NULL, "int8, with a float32 scale for each 128 of a row", 128, INT8(BY_GROUP),
     .x_format = "int8_group"},
    {"int8_block", NULL, "int8, with a float32 scale for each 128 x 128", 128, INT8(BY_BLOCK),
     .x_format = "int8_group"},
    {"fp8", "fp8_row", "E4M3, with a float32 scale for each row", 1, FP8(BY_ROW),
     .x_format = "fp8"},
    {"fp8_tensor", NULL, "E4M3, with one float32 scale", 1, FP8(BY_TENSOR),
     .x_format = "fp8_tensor"},
    {"fp8_group", NULL, "E4M3, with a float32 scale for each 128 of a row", 128, FP8(BY_GROUP),
     .x_format = "fp8_group"},
    {"fp8_block", NULL, "E4M3, with a float32 scale for each 128 x 128", 128, FP8(BY_BLOCK),
     .x_format = "fp8_group"},

    {"mxfp8", "mxfp8_e4m3", "E4M3, with an E8M0 scale for each 32",
     MX(PACKED("w", "n k", KV_FLOAT8_E4M3FN, .normal = {0, 112}), VALUES, "['e4m3', 448, 256, 496]",
        116, 122),
     .x_format = "mxfp8"},
    {"mxfp8_e5m2", NULL, "E5M2, with an E8M0 scale for each 32",
     MX(PACKED("w", "n k", KV_FLOAT8_E5M2, .normal = {0, 14336}), VALUES,
        "['e5m2', 57344, 32768, 61440]", 109, 115),
     .x_format = "mxfp8_e5m2"},
    {"mxfp6_e2m3", "mxfp6", "E2M3, one to a byte, with an E8M0 scale for each 32",
     MX(SIX_BITS, BYTES, "['e2m3', 7.5, 4, 7.75]", 122, 128), .x_format = "mxfp6_e2m3"},
    {"mxfp6_e3m2", NULL, "E3M2, one to a byte, with an E8M0 scale for each 32",
     MX(SIX_BITS, BYTES, "['e3m2', 28, 16, 30]", 120, 126), .x_format = "mxfp6_e3m2"},
    {"mxfp4", NULL, "E2M1, two to a byte, with an E8M0 scale for each 32",
     MX(FOUR_BITS, NIBBLES, "['e2m1', 6, 4, 7]", 122, 128), .x_format = "mxfp4"},

    {"nvfp4", NULL, "E2M1, two to a byte, with an E4M3 scale for each 16 and one float32 scale", 16,
     .tensors = {FOUR_BITS,
                 PACKED("scales", "n k/16", KV_FLOAT8_E4M3FN, .domain = KV_POSITIVE,
                        .normal = {160, 80}),
                 FLOAT_SCALES("tensor_scale", "1", 0.002)},
     .written = 2, MIN_SCALE, .constants = "kind = 'e2m1'; tiles = [n, 1, k // 16, 16]",
     .read = READ_NIBBLES "scale = reshape(scales, " PER_TILE ")",
     .decode = DECODE_TILES " * tensor_scale",
     .choose = FIND_PEAKS
     "scale = round_to(maximum(peak / 6 / tensor_scale, min_scale), 'e4m3', scale, peak == 0);"
     "inverse = where(scale == 0, 0, 1 / (scale * tensor_scale));"
     "codes = round_to(x * inverse, kind, codes, scale == 0)",
     .write = WRITE_NIBBLES "scales = answer(scale, scales)", .x_format = "nvfp4"},

    {"q4_0", NULL, "GGUF's Q4_0: each 32 values take 18 bytes", GGUF(18, 32), .written = 1,
     .read = "blocks = reshape(w, n, count, 18);" READ_HALF
             "codes = flatten(mT(unpack(blocks[..., 2:], 4, 2)), -2)",
     .decode = "y = reshape(multiply_add(codes - 8, scale), n, k)",
     .choose = "x = reshape(float32(x), n, count, 32);"
               "high, low = [amax(x, -1, true), amin(x, -1, true)];"
               "is_positive = round_to(0.5 - 0.5 * sign(high + low), 'uint4', bits < 32768);"
               "unrounded = maximum(high, -low) * where(is_positive == 1, 0.125, -0.125);"
               "scale = round_to(unrounded, 'e5m10', scale);"
               "codes = round_to(x * where(unrounded == 0, 0, 1 / unrounded) + 8, 'uint4', codes)",
     .write = WRITE_BLOCKS("codes[..., :16] + 16 * codes[..., 16:]"),
     .x_rounding = ROUND_X("e5m10"), .embedded_scales = {18, 1, true, {-9}}},
    {"q8_0", NULL, "GGUF's Q8_0: each 32 values take 34 bytes", GGUF(34, 32), .written = 1,
     .read = "blocks = reshape(w, n, count, 34);" READ_HALF "codes = cast(blocks[..., 2:], int8)",
     .decode = DECODE_TILES,
     .choose = ROUND_TO_Q8("n", "e5m10") "scale = round_to(unrounded, scale_kind, scale);"
                                         "codes = round_to(scaled, 'int8', codes)",
     .write = WRITE_BLOCKS("cast(codes, uint8)"), .x_rounding = ROUND_X("e5m10"),
     .embedded_scales = {34, 1, false, {-12}}},
    {"q4_k", NULL, "GGUF's Q4_K: each 256 values take 144 bytes", GGUF(144, 256), .written = 1,
     .read = "blocks = reshape(w, n, count, 144);"
             "halves = from_bits(pack(reshape(blocks[..., :4], n, count, 2, 1, 2), 8), 'e5m10');"
             "first = reshape(blocks[..., 4:12], n, count, 2, 4);"
             "last = mT(unpack(blocks[..., 12:16], 4, 2)) + 16 * bit_field(first, 6, 2);"
             "sixes = concat([bit_field(first, 0, 6), last], -1);"
             "codes = mT(unpack(reshape(blocks[..., 16:], n, count, 4, 32), 4, 2))",
     .decode = K_FACTORS "y = reshape(multiply_add(codes, scale, -offset), n, k)",
     .split = K_FACTORS "terms = [reshape(multiply_add(codes, scale), n, k),"
                        " reshape(broadcast_to(-offset, n, count, 4, 2, 32), n, k)]",
     .choose = K_PLAIN K_OWN_ERROR K_WORST_ERROR
     "halves = round_to(unit, 'e5m10', halves, error <= worst);"
     "sixes = round_to(plain, 'int8', sixes, error <= worst)",
     .write = "first, last = split(int64(sixes), 2, -1);"
              "parts = [flatten(unpack(to_bits(halves, 'e5m10'), 8, 2), 2),"
              " flatten(first + 64 * (last // 16), 2), pack(mT(last % 16), 4),"
              " flatten(pack(mT(codes), 4), 2)];"
              "w = answer(concat(parts, -1), w)",
     .x_rounding = ROUND_X("e8m23"), .embedded_scales = {144, 2, false, {-14, -11}}},

    {"gptq", "gptq_128", "GPTQ's int4 in groups of 128, with zero points less one", GPTQ(128, 1)},
    {"gptq_64", NULL, "GPTQ's int4 in groups of 64, with zero points less one", GPTQ(64, 1)},
    {"gptq_32", NULL, "GPTQ's int4 in groups of 32, with zero points less one", GPTQ(32, 1)},
    {"gptq_v2", "gptq_v2_128", "GPTQ's int4 in groups of 128", GPTQ(128, 0)},
    {"gptq_v2_64", NULL, "GPTQ's int4 in groups of 64", GPTQ(64, 0)},
    {"gptq_v2_32", NULL, "GPTQ's int4 in groups of 32", GPTQ(32, 0)},
    {"awq", "awq_128", "AWQ's int4 in groups of 128", AWQ(128)},
    {"awq_64", NULL, "AWQ's int4 in groups of 64", AWQ(64)},
    {"awq_32", NULL, "AWQ's int4 in groups of 32", AWQ(32)},
    {0}};

const kv_quantised_format *kv_format_find(const char *name) {
    for (const kv_quantised_format *format = kv_formats; format->name; format++)
        if (kv_is_named(format->name, format->aliases, name))
            return format;
    return NULL;
}
