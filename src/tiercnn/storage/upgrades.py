"""All that is needed to open what older releases stored. The rest knows only today's formats."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tiercnn.arrays import Array
from tiercnn.network.architecture import TierShape
from tiercnn.storage.model_file import Manifest, StoredModel
from tiercnn.storage.tensor_file import Tensors

Settings = TypeVar("Settings", bound=Any)

# Pickles of release 0.1 look for these in `tiercnn.model_file`.
PICKLED_CLASSES = Manifest, StoredModel, TierShape
_OLD_RELEASES = "0.1.0", "0.2.0", "0.3.0"
_OLD_DEFAULTS = {
    "vectors": "sentence-transformers/all-MiniLM-L6-v2",
    "extra_words": 100_000,
    "teacher_texts": 20_000,
}


# Checkpoints. `release` wrote the one that is resumed, and is None if there is none.


def settings_of_run(settings: Settings, release: str | None, theirs: dict[str, str]) -> Settings:
    """With the defaults of that time, if the run had them. Release 0.1 had no teachers."""
    for name, old in _OLD_DEFAULTS.items() if release in _OLD_RELEASES else ():
        is_default = getattr(settings, name) == getattr(type(settings), name)
        if is_default and theirs.get(name) == repr(old):
            settings = replace(settings, **{name: old})
    if release in _OLD_RELEASES or (release and "noise" not in theirs):
        settings = replace(settings, boundaries="sentencex", noise=False)
    return replace(settings, teacher="none") if release == "0.1.0" else settings


def settings_of_words(settings: Settings, release: str | None) -> Settings:
    """Up to release 0.3 every vocabulary kept its rare words, as that of Kim's recipe does."""
    return replace(settings, recipe="kim") if release in _OLD_RELEASES else settings


def may_rehearse(release: str | None) -> bool:
    return release not in ("0.1.0", "0.2.0")


def comparable(fingerprint: dict[str, str], release: str | None) -> dict[str, str]:
    """Without `tiers`, which 0.1 left unresolved, and a share that may have been the default."""
    left_out = {"tiers"} if release == "0.1.0" else set()
    if release in _OLD_RELEASES and fingerprint.get("validation_share") == "0.1":
        left_out.add("validation_share")
    return {name: value for name, value in fingerprint.items() if name not in left_out}


def rename_tiers(groups: list[Tensors], today: Tensors, release: str | None) -> None:
    """Release 0.1 called the tier above a frozen one the first."""
    for group in groups if release == "0.1.0" and "tier1.weight" not in today else ():
        group |= {name.replace("tier1", "tier2"): group.pop(name) for name in list(group)}


# Models and journals


def guessed_token_counts(stored: StoredModel, new_tokens: Array) -> Array:
    """For a model from before release 0.3, by how far its vectors moved in training.

    Words that suit any label move little, so the new texts say how common those are.
    """
    trained, vectors = stored.tensors["words.trained_ids"], stored.word_vectors
    if not len(trained):  # vocabularies begin with their commonest words
        return 1 / np.arange(100.0, 100 + len(vectors))
    moves = vectors[trained] - stored.tensors["words.initial_vectors"]
    moved, counts = np.square(moves, dtype=np.float64).sum(axis=1), np.zeros(len(vectors))
    used = np.bincount(new_tokens, minlength=len(vectors))[trained]
    counts[trained] = moved / moved.sum() + used / max(used.sum(), 1)
    return counts


def move_journal(output: Path, place: Path) -> None:
    """Release 0.3 kept a filter's journal among the shards."""
    if (inside := output / ".tiercnn-filter").is_file():
        inside.replace(place)
