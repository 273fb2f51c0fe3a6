"""The built-in tasks. Toolboard loads each by its path, as it loads a user's own."""
