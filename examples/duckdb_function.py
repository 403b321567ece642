"""A model as a SQL function, which DuckDB calls on Arrow batches.

pip install duckdb
python examples/duckdb_function.py tickets.tiercnn examples/tickets-test.csv
"""

import sys

import duckdb
import pyarrow as pa

import tiercnn


def connect(model_path: str) -> duckdb.DuckDBPyConnection:
    """With `classify(text)`, which gives a label and its probability. NULL gives NULL."""
    model = tiercnn.load(model_path, threads=1)  # DuckDB has threads of its own

    def classify(texts: pa.ChunkedArray) -> pa.StructArray:
        probabilities = model.predict_proba(texts)
        labels = pa.array(map(str, model.labels)).take(probabilities.argmax(axis=1))
        return pa.StructArray.from_arrays(
            [labels, probabilities.max(axis=1)], ["label", "probability"]
        )

    connection, answer = duckdb.connect(), "STRUCT(label VARCHAR, probability DOUBLE)"
    connection.create_function("classify", classify, ["VARCHAR"], answer, type="arrow")
    return connection


if __name__ == "__main__":
    query = (
        "SELECT classify(text).label AS label, count(*) FROM read_csv(?) GROUP BY ALL ORDER BY 1"
    )
    connect(sys.argv[1]).sql(query, params=[sys.argv[2]]).show()
