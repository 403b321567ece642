"""A user's file -> records. Heavy libraries are imported only by the format that needs them."""

from tiercnn.readers.labelled import LabelledData as LabelledData
from tiercnn.readers.labelled import read as read
from tiercnn.readers.labelled import read_labelled as read_labelled
from tiercnn.readers.labels.reading import Origins as Origins
from tiercnn.readers.labels.spellings import label_key as label_key
from tiercnn.readers.layout import FORMATS as FORMATS
from tiercnn.readers.layout import Layout as Layout
from tiercnn.readers.layout import ReadOptions as ReadOptions
from tiercnn.readers.records import Record as Record
from tiercnn.readers.records import RecordStream as RecordStream
from tiercnn.readers.records import as_they_arrive as as_they_arrive
from tiercnn.readers.records import full_batches as full_batches
from tiercnn.readers.records import open_records as open_records
from tiercnn.readers.records import raw_texts as raw_texts
from tiercnn.readers.records import wordnet_files as wordnet_files
