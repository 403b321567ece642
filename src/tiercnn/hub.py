"""Downloads from the Hugging Face hub. Its client retries them, and sets the time-outs."""

import re
from functools import partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from tiercnn.errors import TiercnnError, announce

PREFIX = "hf://"
_ADDRESS = (
    r"(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/convert/\w+|refs/pr/\d+|[^/]+))?/(?P<path>.+)"
)


class NoSuchFileError(TiercnnError):
    """The model exists, and lacks the file."""


def cached(model_id: str, name: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model_id, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def download(model_id: str, name: str, revision: str | None, remedy: str) -> Path:
    """A model's file in the hub's cache, which is asked first. The client shows the progress."""
    from huggingface_hub import errors, hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    try:
        if path := cached(model_id, name, revision):
            return path
        found = hf_hub_download(model_id, name, revision=revision, dry_run=True)
        bar: Any = partial(tqdm, disable=True)  # a small file is not worth a line
        if (size := (found.file_size or 0) / 1e6) >= 1:
            place = "the Hugging Face hub"
            announce(f"Downloading {name} of {model_id} from {place} ({size:,.0f} MB, once).")
            bar = tqdm
        return Path(hf_hub_download(model_id, name, revision=revision, tqdm_class=bar))
    except Exception as error:  # which errors come depends on the hub client's HTTP library
        is_offline = isinstance(error, errors.LocalEntryNotFoundError)
        is_missing = isinstance(error, errors.EntryNotFoundError) and not is_offline
        raise (NoSuchFileError if is_missing else TiercnnError)(
            f"Cannot get {name} of {model_id}: {cause_of(error)}. {remedy}"
        ) from error


def file_at(address: str, kind: Literal["model", "dataset"]) -> Path:
    """The newest file at hf://[datasets/]OWNER/NAME[@REVISION]/PATH, in the hub's cache."""
    prefix, noun = (f"{PREFIX}datasets/", "data set") if kind == "dataset" else (PREFIX, kind)
    parts = re.fullmatch(prefix + _ADDRESS, address)
    if parts is None or ".." in parts["path"].split("/"):
        raise TiercnnError(f"{address} names no file. Write {prefix}OWNER/NAME/PATH.")

    from huggingface_hub import errors, hf_hub_download

    revision = parts["revision"] and unquote(parts["revision"])
    try:
        repository, path = parts["repository"], parts["path"]
        return Path(hf_hub_download(repository, path, repo_type=kind, revision=revision))
    except errors.LocalEntryNotFoundError as error:
        cause = f"{cause_of(error)}. Check the connection."
    except errors.EntryNotFoundError:
        cause = f"the {noun} has no such file. Give the path of one file in it."
    except errors.RevisionNotFoundError:
        cause = f"the {noun} has no such revision."
    except errors.RepositoryNotFoundError:
        cause = f"no such {noun} is open to you. If it is private or gated, set HF_TOKEN."
    except Exception as error:  # the hub's HTTP library, and so its errors, vary by release
        cause = f"the download failed: {error}"
    raise TiercnnError(f"{address}: {cause}")


def download_if_any(model_id: str, name: str, commit: str, remedy: str) -> Path | None:
    """None if a model that is open to the user lacks the file. Some mirrors answer 403 to that."""
    from huggingface_hub import _CACHED_NO_EXIST, try_to_load_from_cache

    if try_to_load_from_cache(model_id, name, revision=commit) is _CACHED_NO_EXIST:
        return None
    try:
        return download(model_id, name, commit, remedy)
    except TiercnnError as error:
        if _statuses(_chain(error)) & {403, 404}:
            return None
        raise


def cause_of(error: BaseException) -> str:
    """Why a model could not be had, in words. Other libraries wrap the hub's errors."""
    from huggingface_hub import errors

    statuses = _statuses(chain := _chain(error))

    def has(kind: type[Exception]) -> bool:
        return any(isinstance(each, kind) for each in chain)

    if has(errors.GatedRepoError):
        return "the model is gated. Accept its terms on its page, and set HF_TOKEN"
    # Without a token, the hub gives the same 401 for a mistyped name as for a private one.
    if has(errors.RepositoryNotFoundError) or statuses & {401, 403}:
        return (
            "no file or folder has that name, and no hub model that is open to you. Check the "
            "spelling. If it is private or gated, set HF_TOKEN to a token that can read it"
        )
    if has(errors.OfflineModeIsEnabled):
        return "the hub cannot be reached, as HF_HUB_OFFLINE is set, and the file is not cached"
    if has(errors.LocalEntryNotFoundError):  # the client's name for any failure to get an answer
        if failures := statuses:
            return f"the hub answered with HTTP status {failures.pop()}"
        return f"the hub cannot be reached ({_first_line(chain[-1])})"
    if has(errors.EntryNotFoundError):
        return "the model has no such file"
    return _first_line(error)


def _chain(error: BaseException) -> list[BaseException]:
    return [error, *_chain(error.__cause__)] if error.__cause__ else [error]


def _statuses(chain: list[BaseException]) -> set[int]:
    responses = (getattr(error, "response", None) for error in chain)
    return {response.status_code for response in responses if response is not None}


def _first_line(error: BaseException) -> str:
    return str(error).strip().split("\n")[0].rstrip(".") or type(error).__name__
