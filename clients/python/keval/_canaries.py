"""The bytes that show what a function left unwritten, and where it wrote without leave."""

POISON = 0xFF  # a NaN in every float dtype

# They follow each tensor, and differ so that copying one onto the other shows.
INPUT_CANARY = POISON
OUTPUT_CANARY = 0xA5

# More than a block of any likely kernel, so that its overrun harms nothing else in the process.
CANARY_BYTES = 64 << 10
