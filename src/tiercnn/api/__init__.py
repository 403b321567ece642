"""A file a job. Each has one public function, which Python and the command line both call."""
