"""Generation for many requests at once, with each token computed once.

sequence.py    one request's tokens and how it ends
prefixes.py    which cache slot holds which token            (no tensors)
drafts.py      guesses at the next tokens                    (no tensors)
scheduler.py   which tokens go into the next forward pass    (no tensors)
attention.py   attention over the cache for a packed pass
forward.py     the forward pass, and the check that a model can be served
linear.py      faster matrix products on the CPU
sampling.py    from logits to a token
loop.py        the thread that ties them together
plain.py       the same interface on `generate`, for every other model
"""
