"""Retrieval: documents are read into blocks, cut into chunks, embedded, indexed and searched; or shown page by page.

documents.py       finds them, and reads their text, with pdf.py
chunks.py          cuts that text
retriever.py       searches it, with embedding.py
pages.py           draws the pages of PDFs
page_retriever.py  searches those, with joint.py or summaries.py, which keep their work in cache.py
"""
