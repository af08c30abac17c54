"""The protocol, the fit loop, grid search, fine-tuning, checkpoints and distribution."""
