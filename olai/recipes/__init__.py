"""The built-in recipes, and reading any recipe from TOML."""
