"""Results on disk: folders, their formats, and the cache of scores."""
