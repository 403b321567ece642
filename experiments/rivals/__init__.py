"""The systems that the papers compare with, each behind `interface.System`."""
