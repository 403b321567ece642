"""A user's file -> records. Heavy libraries are imported only by the format that needs them."""

from tiercnn.readers.batches import as_they_arrive, full_batches
from tiercnn.readers.folders import data_files
from tiercnn.readers.labelled import FileReading, LabelledData, TextSink, read, read_labelled
from tiercnn.readers.labels import label_key
from tiercnn.readers.layout import Layout
from tiercnn.readers.options import FORMATS, ReadOptions
from tiercnn.readers.raw_text import raw_texts, wordnet_files
from tiercnn.readers.records import Record, RecordStream, open_records

__all__ = [
    "FORMATS",
    "FileReading",
    "LabelledData",
    "Layout",
    "ReadOptions",
    "Record",
    "RecordStream",
    "TextSink",
    "as_they_arrive",
    "data_files",
    "full_batches",
    "label_key",
    "open_records",
    "raw_texts",
    "read",
    "read_labelled",
    "wordnet_files",
]
