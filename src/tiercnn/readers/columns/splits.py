"""A column that says train or test. Rows of two splits are never read as one set."""

from collections.abc import Iterator

from tiercnn.errors import TiercnnError, announce, counted, listing
from tiercnn.readers import names
from tiercnn.readers.table import Choice, Row, Table, cell_text, stripped


def keep_one_split(table: Table, choice: Choice, asked: str | None) -> None:
    """Keep the rows of the split that is `asked` for. Unasked, a second split is an error."""
    columns = (at for at in range(len(table.columns)) if at not in (*choice.text, *choice.labels))
    at = next((at for at in columns if _holds_splits(table, at)), None)
    if at is None:
        return
    table.unused -= {table.columns[at]}

    def rows(given: Iterator[Row]) -> Iterator[Row]:
        wanted, met, others = asked and asked.lower(), dict[str, None](), 0
        for number, cells in given:
            if split := (cell_text(cells[at]) or "").strip().lower():
                met[split] = None
            if not wanted and len(met) > 1:
                raise TiercnnError(
                    f"{table.place(number)}: the column {table.columns[at]!r} holds the splits "
                    f"{listing(met)}. Name the one to read, as in --split {max(met)!r}."
                )
            if wanted and split != wanted:
                others += 1
            else:
                yield number, cells
        if wanted and wanted not in met:
            raise TiercnnError(
                f"{table.name} has no split {asked!r}. Set --split to one of {listing(met)}."
            )
        if others:
            announce(f"{table.name}: left out {counted(others, 'row')} of other splits.")

    table.rows = rows(table.rows)


def _holds_splits(table: Table, at: int) -> bool:
    if not all(isinstance(cells[at], str | None) for cells in table.sample[:20]):
        return False
    values = {x.lower() for x in stripped([cells[at] for cells in table.sample])} - {""}
    is_named = not names.SPLIT_KEYS.isdisjoint(names.words(table.columns[at]))
    return bool(values & names.SPLITS) if is_named else "train" in values and values <= names.SPLITS
