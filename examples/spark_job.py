"""A model in a PySpark job. Its bytes are broadcast, so the workers need no copy of the file.

pip install pyspark
python examples/spark_job.py tickets.tiercnn examples/tickets-test.csv
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

import tiercnn


def classified(table: DataFrame, model_path: str) -> DataFrame:
    """The table, with a label and its probability for its column `text`."""
    content = table.sparkSession.sparkContext.broadcast(Path(model_path).read_bytes())

    def classify(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = tiercnn.load(content.value, threads=1)  # once for each partition
        for batch in batches:
            probabilities = model.predict_proba(batch["text"])
            labels = pa.array(map(str, model.labels)).take(probabilities.argmax(axis=1))
            batch = batch.append_column("predicted_label", labels)
            yield batch.append_column("predicted_probability", pa.array(probabilities.max(axis=1)))

    schema = StructType([*table.schema]).add("predicted_label", "string")
    return table.mapInArrow(classify, schema.add("predicted_probability", "double"))


def local_session() -> SparkSession:
    settings = {"spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


if __name__ == "__main__":
    tickets = local_session().read.csv(sys.argv[2], header=True, multiLine=True, escape='"')
    classified(tickets, sys.argv[1]).groupBy("predicted_label").count().show()
