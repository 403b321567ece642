"""Copying some records of a file, from the very bytes that were judged.

So nothing is re-encoded, and a file that grows or is replaced meanwhile adds no unjudged record.
"""

import bz2
import codecs
import gzip
import io
import lzma
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any, BinaryIO

from tiercnn.errors import TiercnnError
from tiercnn.readers.sources.streams import CHUNK_BYTES, Source, reading, zstd
from tiercnn.readers.table import Table
from tiercnn.storage.output_file import replacing

Verdicts = Iterable[tuple[int, bool]]  # a record's first line or its row, and whether it is kept

_LINE_FORMATS = "jsonl", "csv", "tsv", "lines", "fasttext", "label-text"
_ROWS_AT_ONCE, _ROW_GROUP_BYTES = 256, 32_000_000


def _zstd(file: BinaryIO) -> Any:
    return zstd.open(file, "wb", options={zstd.CompressionParameter.checksum_flag: True})


_PACKERS: dict[str, Callable[[BinaryIO], Any]] = {
    # Without a name or a time, the same records give the same bytes.
    **dict.fromkeys([".gz", ".gzip"], lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0)),
    **dict.fromkeys([".zst", ".zstd"], _zstd),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}


def copy_kept(path: Path, table: Table, verdicts: Verdicts, target: Path) -> None:
    """`table` is the file as it was understood. The target's name decides its packing."""
    is_by_line = table.layout.format in _LINE_FORMATS and table.unit == "line"
    if not (is_by_line or table.layout.format == "parquet") or target.suffix.lower() == ".zip":
        raise TiercnnError(
            f"{path} cannot be written in the form that it came in. Convert it to JSON Lines of "
            "objects, CSV, TSV or Parquet."
        )
    with ExitStack() as stack:
        source, out = table.source, stack.enter_context(replacing(target))
        # x.parquet.gzip is usually plain Parquet, which is packed inside.
        if (packer := _PACKERS.get(target.suffix.lower())) and (is_by_line or source.compression):
            out = stack.enter_context(packer(out))
        if is_by_line:
            _copy_lines(table, verdicts, out)
        else:
            _copy_rows(source, (kept for _, kept in verdicts), out)


def _copy_lines(table: Table, verdicts: Verdicts, out: BinaryIO) -> None:
    """A record reaches up to the next one. What stands before the first is the header."""
    is_wide = b"\0" in "\n".encode(table.text.encoding)
    encoding = table.text.encoding if is_wide else "latin-1"  # which gives every byte back
    is_json = table.layout.format == "jsonl"
    raw = io.BufferedReader(table.source, CHUNK_BYTES)
    lines = io.TextIOWrapper(raw, encoding, newline="\n" if is_json else table.text.newline)
    encode = codecs.getincrementalencoder(encoding)().encode

    def take(count: int | None, kept: bool) -> None:
        for line in islice(lines, count):
            if kept and not (is_json and line.isspace()):
                out.write(encode(line))

    at, previous, is_kept = 1, 0, True
    for number, verdict in verdicts:
        if number == previous:
            raise TiercnnError(f"{table.place(number)} holds several records. Write one a line.")
        take(number - at, is_kept)
        at, previous, is_kept = number, number, verdict
    take(None, is_kept)


def _copy_rows(source: Source, kept: Iterator[bool], out: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tiercnn.readers.formats.parquet import open_parquet

    with reading(source.name, "Parquet", pa.ArrowException):
        file, waiting, size = open_parquet(source.whole()), [], 0
        with pq.ParquetWriter(out, file.schema_arrow, compression="zstd") as writer:
            for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                # Slices suit every type, where Arrow's `filter` lacks some, such as string_view.
                for is_kept, run in groupby(range(len(batch)), lambda _: next(kept)):
                    rows = list(run)
                    waiting += [batch.slice(rows[0], len(rows))] * is_kept
                if (size := size + batch.nbytes) > _ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(waiting, file.schema_arrow))
                    waiting, size = [], 0
            writer.write_table(pa.Table.from_batches(waiting, file.schema_arrow))
