"""A GGUF file as a model, through a llama-server that lives only as long as its run.

The server only tokenizes and continues tokens. The file's chat template is rendered here, and replies are read here,
exactly as for a checkpoint, so that the two differ in their weights and their engine and in nothing else.
"""
