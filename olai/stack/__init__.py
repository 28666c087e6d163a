"""The home folder, and starting and finding local servers."""
