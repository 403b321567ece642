"""The network, written once on `ops`: layers, losses and optimisers."""
