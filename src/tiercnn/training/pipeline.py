"""One training run, from its inputs to a model."""

from tiercnn.storage.model_file import StoredModel
from tiercnn.training.calibrate import calibrate
from tiercnn.training.fit import fit
from tiercnn.training.inputs import Inputs
from tiercnn.training.package import package
from tiercnn.training.resolve import resolve
from tiercnn.training.split import split
from tiercnn.training.teach import teach
from tiercnn.training.thresholds import with_thresholds


def train(inputs: Inputs) -> StoredModel:
    divided = split(inputs)  # the teacher, the labels, and the rows that are held out
    taught = teach(divided)  # the word vectors, and more rows with the teacher's targets
    resolved = resolve(taught)  # the settings that follow the data, and every row as tokens
    fitted = fit(resolved)  # the weights
    calibrated = calibrate(fitted)  # the validation scores, the temperature and thresholds
    model = package(calibrated)
    return with_thresholds(model, inputs, train)  # for lists of labels, if too few were held out
