"""The module in which pickles of release 0.1 look for their classes. Nothing imports it."""

from tiercnn.storage.upgrades import PICKLED_CLASSES

Manifest, StoredModel, TierShape = PICKLED_CLASSES
