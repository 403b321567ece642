"""In training, a larger model gives targets for unlabelled text. See docs/few-labels.md."""
