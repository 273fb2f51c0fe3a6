"""Retrieval: documents are read into blocks, cut into chunks, embedded, indexed and searched."""
