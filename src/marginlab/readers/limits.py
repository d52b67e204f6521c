"""What a file may ask of the computer. `docs/data-files.md` states these."""

UNPACKED_BYTES = 2**34
# Real data shrinks by far less, so a decompression bomb is refused long before UNPACKED_BYTES.
COMPRESSION_RATIO = 200
ALWAYS_UNPACKED_BYTES = 2**28
NESTED_PACKINGS = 3

LINE_BYTES = 2**28
TABLE_COLUMNS = 200_000
TABLE_CELLS = 500_000_000
IMAGE_PIXELS = 150_000_000
IMAGE_SIDE = 1_024
CATEGORIES = 100
CLASSES = 10_000


def most_unpacked_bytes(packed_bytes: int) -> int:
    return min(UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, COMPRESSION_RATIO * packed_bytes))
