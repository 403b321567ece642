"""Downloads from the Hugging Face hub that fail at once when there is no network."""

from pathlib import Path
from typing import Any

_PATIENCE = 10  # seconds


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
