"""From sources to a dataset: one reader per kind, splitting, and the store."""
