"""Sizes past which a file is refused. They bound memory; docs/data.md states them."""

from tiercnn.errors import TiercnnError

RECORD_CHARACTERS = 16_000_000  # one line, row, JSON value or text file: about 2.5 million words
COLUMNS = 10_000
JSON_DEPTH = 100
WORKBOOK_BYTES = 1_000_000_000  # unpacked
SHEET_CELLS = 20_000_000  # last row times last column: a sheet is held as a full rectangle
PACKING_RATIO, PACKING_ALLOWANCE = 500, 32_000_000  # text packs 3 to 20 times; small files may more
PACKED_STREAMS, STREAM_BYTES = 50_000, 16  # more streams must average so many bytes


def check_record(place: str, characters: int, remedy: str = "Split or remove it.") -> None:
    if characters > RECORD_CHARACTERS:
        limit = f"the limit of {RECORD_CHARACTERS:,} characters"
        raise TiercnnError(f"{place}: this record is over {limit}. {remedy}")


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        remedy = "Keep only the columns you need, or set --delimiter or --format."
        raise TiercnnError(f"{name} is over the limit of {COLUMNS:,} columns. {remedy}")


def check_packing(name: str, packed: int, unpacked: int, streams: int = 0) -> None:
    remedy = "which is the limit. If it is real data, unpack it first."
    if unpacked > max(PACKING_ALLOWANCE, PACKING_RATIO * packed):
        raise TiercnnError(f"{name} unpacks to over {PACKING_RATIO} times its size, {remedy}")
    if streams > max(PACKED_STREAMS, unpacked / STREAM_BYTES):
        raise TiercnnError(f"{name} is over {PACKED_STREAMS:,} tiny packed streams, {remedy}")
