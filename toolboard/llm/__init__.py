"""Models: anything that answers chat messages. The only layer that touches torch, and only once a model loads."""
