"""Downloads from the Hugging Face hub that fail at once when there is no network."""

from pathlib import Path
from typing import Any

from tiercnn.errors import TiercnnError, announce

_PATIENCE = 10  # seconds


class NoSuchFileError(TiercnnError):
    """The model exists, and lacks the file."""


def cached(model_id: str, name: str, revision: str | None = None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(model_id, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def download(model_id: str, name: str, revision: str | None, remedy: str) -> Path:
    """A model's file in the hub's cache, which is asked first."""
    from huggingface_hub import errors

    try:
        if path := cached(model_id, name, revision):
            return path
        announce(f"Downloading {name} of {model_id} from the Hugging Face hub (once).")
        return fetch(model_id, name, revision=revision)
    except Exception as error:  # which errors come depends on the hub client's HTTP library
        is_offline = isinstance(error, errors.LocalEntryNotFoundError)
        is_missing = isinstance(error, errors.EntryNotFoundError) and not is_offline
        raise (NoSuchFileError if is_missing else TiercnnError)(
            f"Cannot get {name} of {model_id}: {cause_of(error)}. {remedy}"
        ) from error


def cause_of(error: BaseException) -> str:
    """Why a model could not be had, in words. Other libraries wrap the hub's errors."""
    from huggingface_hub import errors

    chain = [error]
    while cause := chain[-1].__cause__:
        chain.append(cause)
    statuses = {getattr(getattr(x, "response", None), "status_code", None) for x in chain}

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
    if has(errors.LocalEntryNotFoundError):
        return "the hub cannot be reached"
    if has(errors.EntryNotFoundError):
        return "the model has no such file"
    return str(error).strip().split("\n")[0].rstrip(".")


def fetch(repository: str, name: str, kind: str = "model", revision: str | None = None) -> Path:
    """Download a file, and return its cached path. Raises what `hf_hub_download` does."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Left alone, the client retries a dead connection for half a minute or more.
    which: dict[str, Any] = {"repo_type": kind, "revision": revision}
    offline = False
    try:
        get_hf_file_metadata(hf_hub_url(repository, name, **which), timeout=_PATIENCE)
    except errors.HfHubHTTPError:  # the hub answered, and the download will say what is wrong
        pass
    except Exception:  # which errors mean "no connection" depends on the client's HTTP library
        offline = True
    return Path(hf_hub_download(repository, name, **which, local_files_only=offline))
