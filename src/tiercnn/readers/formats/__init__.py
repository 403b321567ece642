"""A module a format. Each gives a `Table`."""
