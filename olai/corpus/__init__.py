"""From sources to a dataset: fetching, decoding, a reader for each kind, splitting and storing."""
