"""Sizes past which input is refused. Each is far above real use."""

FILE_BYTES = 1_000_000
DATA_BYTES = 50_000_000_000
MEMORY_PER_EXPANDED_BYTE = 3  # parsing holds the text, the table and a copy of it
NESTING = 32
EXTENDS = 16
CASES = 1_000
TESTS = 100_000
ASSERTION_CHARACTERS = 10_000
ROUNDS = 1_000_000
CANDIDATES = 10_000
FITS = 2_000_000
SLICES = 10_000
CLASSES = 5_000
KEPT_BYTES = 2_000_000_000
