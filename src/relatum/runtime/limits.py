"""The most that relatum reads. Each is far above real use, and docs/data.md lists them."""

LINE_BYTES = 16 << 20
COLUMNS = 20_000
TABLES = 1_000
RELATIONS = 100_000
NESTING = 100  # of brackets in a logic fact, a JSON value or an RDF term
EXPANSION, EXPANDED_FREELY = 500, 64 << 20  # a compressed file may grow that many times, or to that many bytes
SHEET_CELLS = 100_000_000  # in the rectangle around a sheet's filled cells


def most_expanded(size: int) -> int:
    return max(EXPANSION * size, EXPANDED_FREELY)
