"""The weights and optimiser state before the first step."""

import numpy as np

from tiercnn.network.layers import Parameters
from tiercnn.network.model import SENTENCE_OUTPUT, Network
from tiercnn.network.optimizers import Optimizer
from tiercnn.settings import Settings
from tiercnn.training.course import Course
from tiercnn.training.randomness import Stream, generator
from tiercnn.training.state import WORDS, State


def first_state(network: Network, learnt: Parameters, course: Course, settings: Settings) -> State:
    rng, targets = generator(settings.seed, Stream.WEIGHTS), course.targets
    parameters = network.initial(course.first_vectors.shape[1], targets.class_count, rng)
    # Starting at the class prior leaves the features to learn only what tells classes apart.
    prior = (targets.weighted_counts() + 1) / (len(targets) + 2)
    logits = np.log(prior / (1 - prior)) if course.multi_label else np.log(prior * len(prior))
    parameters["output.bias"][:] = logits
    for name, weights in learnt.items():
        parameters[name][: len(weights)] = weights
    if course.trains_words:
        parameters[WORDS] = course.first_vectors.copy()
    if len(network.tiers) == 2 and settings.sentence_loss > 0:
        # From zero, so that it sends no noise into a trained tier.
        shape = targets.class_count, network.tiers[0].shape.features
        parameters[f"{SENTENCE_OUTPUT}.weight"] = np.zeros(shape, np.float32)
        parameters[f"{SENTENCE_OUTPUT}.bias"] = parameters["output.bias"].copy()
    return State(parameters, Optimizer(network.ops, settings.optimizer).initial(parameters))
