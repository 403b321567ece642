"""Which teacher a run gets, and at which level."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec

from safetensors import SafetensorError

from tiercnn.errors import TiercnnError
from tiercnn.ops.threads import thread_count
from tiercnn.settings.schema import E5, ENGLISH_VECTORS, MULTILINGUAL_VECTORS, Settings
from tiercnn.teachers.encoder_files import encoder_files
from tiercnn.teachers.models import Classifier, Encode, Encoder

MOST_ROWS = 2000  # labelled ones, for `auto`
MOST_ROWS_A_CLASS_ALONE = 32  # likewise, if the unlabelled texts are fewer than those
_MOST_SCORES = 8_000_000  # texts times classes
WITH_TEACHER = ENGLISH_VECTORS, MULTILINGUAL_VECTORS  # the vectors whose own model teaches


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
    if settings.vectors not in ("auto", *WITH_TEACHER) or settings.variant == "rand":
        return "only the default and multilingual vectors get one unasked"
    if rows > MOST_ROWS or (not has_pool and rows > MOST_ROWS_A_CLASS_ALONE * classes):
        return "there are enough labelled rows"
    return None


def within_memory(settings: Settings, classes: int) -> Settings:
    """With fewer texts for the teacher, if each has very many scores."""
    return replace(
        settings, teacher_texts=min(settings.teacher_texts, _MOST_SCORES // max(classes, 1))
    )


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
    """With `auto`, the model that the word vectors come from teaches, and for English E5 too."""
    sources = [settings.teacher]
    if settings.teacher == "auto":
        sources = [E5] * (settings.vectors == ENGLISH_VECTORS) + [settings.vectors]
    device, threads = settings.device.removeprefix("torch-"), thread_count(threads)
    parts = [frozen_encoder(source, threads) for source in sources]
    if not has_extra():
        if not all(parts):
            raise TiercnnError(
                f"The teacher {sources[0]} is not an encoder of BERT's shape with tokenizer.json "
                'and model.safetensors, so it needs PyTorch: pip install "tiercnn[teacher]".'
            )
        return Encoder(" and ".join(sources), list(filter(None, parts)))
    with warnings.catch_warnings(action="ignore"):  # other libraries' notices about themselves
        from tiercnn.teachers import torch_models

        teacher = torch_models.load(sources[0], device, threads)
    if isinstance(teacher, Classifier):
        return teacher
    # On a CPU our own pass is quicker, and equals that of the base install.
    first = parts[0] if parts[0] and device == "cpu" else teacher.parts[0]
    return Encoder(" and ".join(sources), [first, *filter(None, parts[1:])], teacher.fine_tune)


def frozen_encoder(source: str, threads: int) -> Encode | None:
    """None if the model needs PyTorch."""
    from tiercnn.teachers.bert import Bert

    try:
        files = encoder_files(source)
        return Bert(files, threads) if files else None
    except TiercnnError:
        raise
    except (OSError, ValueError, TypeError, LookupError, AttributeError, SafetensorError) as error:
        raise TiercnnError(f"Cannot use {source} as a teacher: {error}.") from error
