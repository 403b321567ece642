"""A file a job. Each has one public function, which Python and the command line both call."""


class Files(list[str]):
    """Names of files, where a plain list of strings would be taken for texts."""
