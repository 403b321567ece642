"""A user's file -> records. Heavy libraries are imported only by the format that needs them."""

from tiercnn.readers.labelled import LabelledData, read, read_labelled
from tiercnn.readers.labels.reading import Origins
from tiercnn.readers.labels.spellings import label_key
from tiercnn.readers.layout import FORMATS, Layout, ReadOptions
from tiercnn.readers.records import Record, RecordStream, full_batches, open_records, raw_texts
