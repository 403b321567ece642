"""Changes to the output layer after the loop: a linear SVM, and a bias for absent labels."""

import warnings

import numpy as np

from tiercnn.arrays import Array
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.training.data.training_data import TrainingData
from tiercnn.training.loop.job import State

_ROWS_FOR_PENALTY = 5000


def penalise_absent_labels(network: Network, state: State, data: TrainingData) -> None:
    """Lower the bias of labels with no rows: the loss never set them against the others."""
    if (absent := ~data.targets.present()).any():
        for parameters in filter(None, (state.parameters, state.best)):
            logits = data.weighted_logits(network, parameters, data.spread_rows(_ROWS_FOR_PENALTY))
            parameters["output.bias"][absent] -= data.task.absent_label_penalty(logits, absent)


def fit_svm(network: Network, state: State, data: TrainingData) -> None:
    """Replace the output layer by a linear SVM on the paragraph vectors."""
    state.parameters = _with_svm(network, state.parameters, data, np.r_[data.rows, data.final_rows])
    if len(data.final_rows):  # the weights that are scored must not have seen those rows
        state.best = _with_svm(network, state.best, data, data.rows)
    else:
        state.best = state.parameters


def _with_svm(
    network: Network, parameters: Parameters, data: TrainingData, rows: Array
) -> Parameters:
    """The parameters with a one-against-rest SVM (C = 1) as their output layer."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    features = data.outputs(network, parameters, rows, last=False).astype(np.float64)
    marks, row_weights = data.targets.matrix(rows), data.targets.weights[rows]
    weight, bias = parameters["output.weight"].copy(), parameters["output.bias"].copy()
    for number, is_member in enumerate(marks.T):
        if is_member.any() and not is_member.all():  # any other class keeps the output it had
            svm = LinearSVC(C=1, class_weight={True: data.class_weights[number]}, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm.fit(features, is_member, row_weights)
            weight[number], bias[number] = svm.coef_[0], svm.intercept_[0]
    # The class weights are in the margins already, so this undoes their later addition.
    return parameters | {
        "output.weight": weight,
        "output.bias": bias - np.log(data.class_weights),
    }
