"""Writing records to CSV, TSV, JSON Lines or Parquet, a batch at a time."""

import codecs
import csv
import io
import json
import math
import pickle
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from tiercnn.errors import TiercnnError, counted, listing, warn
from tiercnn.readers.formats.delimited import escaped
from tiercnn.scratch import scratch_file
from tiercnn.storage.output_file import replacing
from tiercnn.storage.overwriting import Guard
from tiercnn.text.sentences import well_formed

Batch = list[dict[str, Any]]
SUFFIXES = ".csv", ".tsv", ".jsonl", ".parquet"

_ALIKE: list[set[object]] = [{int, float}, {int, "long"}]  # kinds of value that share a column


def check_suffix(path: Path, allowed: Iterable[str]) -> None:
    if path.suffix.lower() not in allowed:
        raise TiercnnError(f"The name of the output {path} must end in {' or '.join(allowed)}.")


def check_kept(kept: Iterable[str], own: Collection[str]) -> None:
    """Refuse a column of --keep that has the name of one of the output's own."""
    if taken := [name for name in kept if name in own]:
        raise TiercnnError(
            f"The output has its own column {listing(taken)}. Rename yours to keep it."
        )


def json_line(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)
    except ValueError:
        return json_line(_finite(value))


def _finite(value: object) -> object:
    """Replace NaN and infinity, which JSON lacks."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def cell_text(value: object) -> str:
    if isinstance(value, list | tuple | dict):
        return json_line(value)
    return "" if value is None else well_formed(str(value))


def write_records(
    path: Path,
    columns: list[str],
    batches: Iterable[Batch],
    types: Mapping[str, Any] | None = None,
    byte_order_mark: bool = False,  # without one, Excel does not read CSV as UTF-8
    metadata: dict[str, str] | None = None,  # for Parquet
    guard: Guard | None = None,  # None for a file that is not the user's to see yet
) -> None:
    """The format follows the suffix. `types` gives Arrow types for the columns that have one."""
    suffix = path.suffix.lower()
    if guard:
        guard.check(path, columns)
    with replacing(path, guard.put if guard else None) as file:
        if suffix == ".jsonl":
            for batch in batches:
                lines = "".join(json_line(record) + "\n" for record in batch)
                file.write(lines.encode(errors="backslashreplace"))
        elif suffix == ".parquet":
            _write_parquet(file, columns, batches, dict(types or {}), metadata)
        else:
            file.write(codecs.BOM_UTF8 * byte_order_mark)
            _write_delimited(file, columns, batches, "\t" if suffix == ".tsv" else ",")


def _write_delimited(
    file: BinaryIO, columns: list[str], batches: Iterable[Batch], delimiter: str
) -> None:
    marked = 0

    def write(rows: Iterable[Iterable[object]]) -> None:
        nonlocal marked
        texts = [[cell_text(cell) for cell in row] for row in rows]
        for row in texts:
            for i, text in enumerate(row):
                row[i] = escaped(text)
                marked += row[i] is not text
        buffer = io.StringIO()
        csv.writer(buffer, delimiter=delimiter).writerows(texts)
        file.write(buffer.getvalue().encode())

    write([columns])
    for batch in batches:
        write([record.get(column) for column in columns] for record in batch)
    if marked:
        warn(
            f"Put ' before {counted(marked, 'cell')} that a spreadsheet would run as a formula. "
            "tiercnn reads them back without it; for other programs, write .jsonl or .parquet."
        )


def _kind(value: object) -> object:
    return "long" if type(value) is int and abs(value) > 2**53 else type(value)


def _write_parquet(
    file: BinaryIO,
    columns: list[str],
    batches: Iterable[Batch],
    types: dict[str, Any],
    metadata: dict[str, str] | None,
) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # A column's type is known only after its last value, so the batches wait in a private file.
    seen: dict[str, Any] = {column: pa.null() for column in columns if column not in types}
    kinds: dict[str, set[object]] = {column: set() for column in seen}
    as_text: set[str] = set()
    with scratch_file(Path(file.name).parent) as waiting:
        count = 0
        for batch in batches:
            for column in seen.keys() - as_text:
                try:
                    cells = [record.get(column) for record in batch]
                    kinds[column] |= set(map(_kind, cells)) - {type(None)}
                    if len(kinds[column]) > 1 and kinds[column] not in _ALIKE:
                        raise TypeError  # Arrow would narrow some, such as a time to its date
                    found = pa.array(cells).type
                    both = [pa.schema([(column, kind)]) for kind in (seen[column], found)]
                    seen[column] = pa.unify_schemas(both, promote_options="permissive").types[0]
                    pq.ParquetWriter(pa.BufferOutputStream(), pa.schema([(column, seen[column])]))
                except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
                    as_text.add(column)
            pickle.dump(batch, waiting)
            count += 1
        # A column with no value may have some in a file beside this one, and any fit in strings.
        as_text |= {column for column, kind in seen.items() if kind == pa.null()}
        types |= seen | dict.fromkeys(as_text, pa.string())
        schema = pa.schema([(well_formed(column), types[column]) for column in columns], metadata)
        waiting.seek(0)
        with pq.ParquetWriter(file, schema) as writer:
            for _ in range(count):
                batch = pickle.load(waiting)
                values = {column: [record.get(column) for record in batch] for column in columns}
                for column in as_text:
                    values[column] = [None if x is None else cell_text(x) for x in values[column]]
                writer.write_table(pa.table(list(values.values()), schema=schema))
