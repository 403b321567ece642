"""A user's file -> records. Heavy libraries are imported only by the format that needs them."""

from tiercnn.readers.batches import as_they_arrive, full_batches
from tiercnn.readers.labelled import LabelledData, read, read_labelled
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import FORMATS, Layout, ReadOptions
from tiercnn.readers.origins import Origins
from tiercnn.readers.records import Record, RecordStream, open_records, raw_texts, wordnet_files

__all__ = [
    "FORMATS",
    "LabelledData",
    "Layout",
    "Origins",
    "ReadOptions",
    "Record",
    "RecordStream",
    "as_they_arrive",
    "full_batches",
    "label_key",
    "open_records",
    "raw_texts",
    "read",
    "read_labelled",
    "wordnet_files",
]
