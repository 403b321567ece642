"""Sizes past which a file is refused. They bound memory; docs/data.md states them."""

from tiercnn.errors import TiercnnError

RECORD_CHARACTERS = 16_000_000  # one line, row, JSON value or text file: about 2.5 million words
COLUMNS = 10_000
JSON_DEPTH = 100
WORKBOOK_BYTES = 1_000_000_000  # unpacked
SHEET_CELLS = 20_000_000  # last row times last column: a sheet is held as a full rectangle
# Text packs 3 to 20 times. Small files may pack as they like.
PACKING_RATIO = 500
PACKING_ALLOWANCE = 32_000_000
PACKED_STREAMS, STREAM_BYTES = 50_000, 16  # more streams must average so many bytes


def record_too_long(place: str, remedy: str = "Split or remove it.") -> TiercnnError:
    return TiercnnError(
        f"{place}: this record is over the limit of {RECORD_CHARACTERS:,} characters. {remedy}"
    )


def check_depth(value: object, levels: int) -> None:
    """Raise what Python's own parser raises on deeper JSON."""
    if isinstance(value, list | dict):
        if not levels:
            raise RecursionError
        for inner in value.values() if isinstance(value, dict) else value:
            if type(inner) in (list, dict):
                check_depth(inner, levels - 1)


def too_deep(place: str) -> TiercnnError:
    return TiercnnError(f"{place}: JSON is nested past the limit of {JSON_DEPTH} deep. Flatten it.")


def check_columns(name: str, count: int) -> None:
    if count > COLUMNS:
        raise TiercnnError(
            f"{name} has over {COLUMNS:,} columns, which is the limit. "
            "Keep only the columns you need, or set --delimiter or --format."
        )


def check_packing(name: str, packed: int, unpacked: int) -> None:
    if unpacked > PACKING_ALLOWANCE and unpacked > PACKING_RATIO * packed:
        raise TiercnnError(
            f"{name} unpacks to over {PACKING_RATIO} times its size, which is the limit. "
            "If it is real data, unpack it first."
        )


def check_streams(name: str, streams: int, unpacked: int) -> None:
    if streams > PACKED_STREAMS and unpacked < STREAM_BYTES * streams:
        raise TiercnnError(
            f"{name} is over {PACKED_STREAMS:,} packed streams of under {STREAM_BYTES} bytes each, "
            "which is the limit. If it is real data, unpack it first."
        )
