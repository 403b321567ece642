"""Files on the Hugging Face hub, named as hf://datasets/owner/name[@revision]/path."""

import re
from pathlib import Path
from urllib.parse import unquote

from tiercnn.errors import TiercnnError
from tiercnn.hub import cause_of

PREFIX = "hf://"
_ADDRESS = re.compile(
    r"hf://datasets/(?P<repository>[^/@]+/[^/@]+)"
    r"(?:@(?P<revision>refs/convert/\w+|refs/pr/\d+|[^/]+))?/(?P<path>.+)"
)


def download(address: str) -> Path:
    """The file's place in the hub's cache, fetched if it is not there yet."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or ".." in parts["path"].split("/"):
        raise TiercnnError(f"{address} names no file. Write hf://datasets/OWNER/NAME/PATH.")

    from huggingface_hub import errors, hf_hub_download

    revision = parts["revision"] and unquote(parts["revision"])
    try:
        repository, path = parts["repository"], parts["path"]
        return Path(hf_hub_download(repository, path, repo_type="dataset", revision=revision))
    except errors.LocalEntryNotFoundError as error:
        cause = f"{cause_of(error)}. Check the connection."
    except errors.EntryNotFoundError:
        cause = "the data set has no such file. Give the path of one file in it."
    except errors.RevisionNotFoundError:
        cause = "the data set has no such revision."
    except errors.RepositoryNotFoundError:
        cause = "no such data set is open to you. If it is private or gated, set HF_TOKEN."
    except Exception as error:  # the hub's HTTP library, and so its errors, vary by release
        cause = f"the download failed: {error}"
    raise TiercnnError(f"{address}: {cause}")
