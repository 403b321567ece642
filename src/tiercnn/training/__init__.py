"""Training. `workflows` runs `loop` on what `data` prepares."""
