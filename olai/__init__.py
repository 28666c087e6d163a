"""A pipeline and model registry for small text models."""
