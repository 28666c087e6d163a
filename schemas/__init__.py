"""Recipes, manifests and errors. Imports nothing else of olai."""
