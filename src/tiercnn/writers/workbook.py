"""A small table as .xlsx, for someone to fill in."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError
from tiercnn.storage.output_file import replacing
from tiercnn.storage.overwriting import Guard
from tiercnn.writers.record_files import Batch, cell_text

_LONGEST_CELL, _MOST_COLUMNS = 32_767, 16_384  # Excel's limits


def write_workbook(
    path: Path,
    columns: list[str],
    rows: Batch,
    choices: Mapping[str, Sequence[Any]],  # the drop-down list of some columns
    guard: Guard | None = None,
) -> None:
    """Every cell is written as text, so none becomes a formula, a number, a date or a link."""
    from xlsxwriter import Workbook

    cells = [[cell_text(row.get(name)) for name in columns] for row in rows]
    lengths = [max(len(row[place]) for row in [columns, *cells]) for place in range(len(columns))]
    if max(lengths) > _LONGEST_CELL or len(columns) > _MOST_COLUMNS:
        raise TiercnnError(
            f"A workbook holds {_LONGEST_CELL:,} characters a cell and {_MOST_COLUMNS:,} columns, "
            "and these rows have more. Write .csv or .jsonl."
        )
    if guard:
        guard.check(path, columns)
    put = guard.put if guard else None
    with replacing(path, put) as file, Workbook(file, {"in_memory": True}) as book:
        sheet, lists = book.add_worksheet("texts"), book.add_worksheet("choices")
        plain = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        for place in range(len(columns)):
            sheet.set_column(place, place, min(max(lengths[place] + 2, 20), 80), plain)
            for number, row in enumerate([columns, *cells]):
                if row[place]:
                    sheet.write_string(number, place, cell_text(row[place]), plain)
        # On a sheet of their own: a list that is typed into the rule holds only 255 characters.
        first = 1
        for name, values in choices.items():
            for number, value in enumerate(values, first):
                lists.write_string(number - 1, 0, cell_text(value))
            source, place = f"=choices!$A${first}:$A${first + len(values) - 1}", columns.index(name)
            rule = {
                "validate": "list",
                "source": source,
                "show_error": False,
            }  # a new label is fine
            if values:
                sheet.data_validation(1, place, len(cells), place, rule)
            first += len(values)
        sheet.freeze_panes(1, 0)
        lists.hide()
