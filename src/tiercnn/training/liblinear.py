"""A linear SVM on the paragraph vectors, in place of the trained output layer."""

import warnings

import numpy as np

from tiercnn.arrays import Array
from tiercnn.network.layers import Parameters
from tiercnn.network.model import Network
from tiercnn.training.course import Course


def with_svm_output(
    network: Network, parameters: Parameters, course: Course, rows: Array
) -> Parameters:
    """One class against the rest, with C = 1."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import LinearSVC

    features = course.outputs(network, parameters, rows, last=False).astype(np.float64)
    marks, row_weights = course.targets.matrix(rows), course.targets.weights[rows]
    weight, bias = parameters["output.weight"].copy(), parameters["output.bias"].copy()
    for number, is_member in enumerate(marks.T):
        if is_member.any() and not is_member.all():  # any other class keeps the output it had
            svm = LinearSVC(C=1, class_weight={True: course.class_weights[number]}, random_state=0)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                svm.fit(features, is_member, row_weights)
            weight[number], bias[number] = svm.coef_[0], svm.intercept_[0]
    # The class weights are in the margins already, so this undoes their later addition.
    return parameters | {
        "output.weight": weight,
        "output.bias": bias - np.log(course.class_weights),
    }
