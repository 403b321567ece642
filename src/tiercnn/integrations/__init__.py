"""Models outside Python: ONNX graphs, and an HTTP server."""
