"""The names by which pickles from release 0.1 find their classes. Nothing imports this module."""

from tiercnn.network.architecture import TierShape
from tiercnn.storage.model_file import Manifest, StoredModel

__all__ = ["Manifest", "StoredModel", "TierShape"]
