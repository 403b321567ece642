"""SetFit on the first draw of 8 rows a class. It is slow, so its scores are stored.

pip install setfit
TIERCNN_DATA=... python experiments/setfit_scores.py [SET...]
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from few_label_data import SETS, draw, parts
from harness import Labelled
from sklearn.metrics import accuracy_score

STORED = Path(__file__).with_name("setfit_scores.json")  # set -> test accuracy in %
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def trained_setfit(few: Labelled) -> Any:
    """The settings of SetFit's paper: 20 iterations of pairs, batches of 16, one epoch."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(
            folder, batch_size=16, num_iterations=20, save_strategy="no", report_to="none"
        )
        rows = Dataset.from_dict({"text": few[0], "label": few[1]})
        Trainer(model, arguments, train_dataset=rows).train()
    return model


def main() -> None:
    for name in sys.argv[1:] or SETS:
        train, test = parts(name)
        predicted = trained_setfit(draw(train, 8, 0)[0]).predict(test[0])
        stored = json.loads(STORED.read_text()) if STORED.exists() else {}
        stored[name] = round(100 * accuracy_score(test[1], list(predicted)), 2)
        STORED.write_text(json.dumps(stored, indent=2) + "\n")


if __name__ == "__main__":
    main()
