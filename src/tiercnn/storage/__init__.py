"""Files that tiercnn writes: the model file, its container, and atomic output."""
