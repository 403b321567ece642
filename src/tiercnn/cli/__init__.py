"""Argument parsing and printing. Commands import their work late, so that --help is quick."""
