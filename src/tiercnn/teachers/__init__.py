"""A larger model gives targets for unlabelled text. Only training uses it. See docs/teachers.md."""
