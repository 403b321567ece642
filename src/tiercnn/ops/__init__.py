"""The array primitives that the network is written on."""
