"""From PyTorch to model files."""
