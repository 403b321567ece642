"""Which teacher a run gets, and at which level."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from tiercnn.errors import TiercnnError
from tiercnn.ops.threads import thread_count
from tiercnn.settings.schema import ENGLISH_VECTORS, Settings
from tiercnn.teachers.models import Classifier, Encoder
from tiercnn.vectors.transformer import REVISIONS

MOST_ROWS = 2000  # labelled ones, for `auto`
MOST_ROWS_A_CLASS_ALONE = 32  # likewise, if the unlabelled texts are fewer than those


def has_extra() -> bool:
    return find_spec("sentence_transformers") is not None


def reason_for_none(settings: Settings, rows: int, classes: int, has_pool: bool) -> str | None:
    """Why these settings and labelled rows get no teacher. None if they get one."""
    if settings.teacher == "none":
        return "--teacher is none, as it is with --from unless one is named"
    if settings.teacher != "auto":
        return None
    if settings.recipe != "default" or settings.sentence_tier:
        return "only the default recipe gets one unasked"
    if settings.vectors not in REVISIONS or settings.variant == "rand":
        return "only the default and multilingual vectors get one unasked"
    if rows > MOST_ROWS or (not has_pool and rows > MOST_ROWS_A_CLASS_ALONE * classes):
        return "there are enough labelled rows"
    return None


def may_teach(settings: Settings) -> bool:
    """Whether some data would get a teacher under these settings."""
    return reason_for_none(settings, rows=0, classes=0, has_pool=True) is None


@contextmanager
def offering_none() -> Iterator[None]:
    """Going on without a teacher can cost over ten points, so only the user may choose that."""
    try:
        yield
    except TiercnnError as error:
        cause = str(error).removesuffix(".")
        raise TiercnnError(f"{cause}. To go on without a teacher, use --teacher none.") from error


@offering_none()
def open_teacher(settings: Settings, threads: int | None) -> Encoder | Classifier:
    """With `auto`, the teacher is the model that the word vectors come from."""
    source = settings.vectors if settings.teacher == "auto" else settings.teacher
    device = settings.device.removeprefix("torch-")
    frozen, threads = None, thread_count(threads)
    if source == ENGLISH_VECTORS and (find_spec("onnxruntime") or not has_extra()):
        from tiercnn.teachers.onnx_encoder import OnnxEncoder

        frozen = OnnxEncoder(threads)
        if not has_extra():
            return Encoder(source, frozen)
    if not has_extra():
        raise TiercnnError(f'The teacher {source} needs PyTorch: pip install "tiercnn[teacher]".')
    with warnings.catch_warnings(action="ignore"):  # other libraries' notices about themselves
        from tiercnn.teachers import torch_models

        folder = Path(source).expanduser()
        teacher = torch_models.load(
            str(folder) if folder.is_dir() else source, REVISIONS.get(source), device, threads
        )
    # On a CPU the frozen pass is quicker in bytes, and then equals that of the base install.
    if frozen and device == "cpu" and isinstance(teacher, Encoder):
        return replace(teacher, encode=frozen)
    return teacher
