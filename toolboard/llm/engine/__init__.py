"""Generation for many requests at once, with each token computed once.

sequence.py    one request's tokens and how it ends
prefixes.py    which cache slot holds which token            (no tensors)
drafts.py      guesses at the next tokens                    (no tensors)
scheduler.py   which tokens go into the next forward pass    (no tensors)
resuming.py    the same, where recurrent layers need a state (no tensors)
packing.py     a pass as the model's layers see it, and the pool of keys and values
layout.py      which keys of the pool each query reads
attention.py   attention over that pool, with windows, sinks and soft caps
recurrence.py  convolutions and linear attention, from each sequence's state
mixers.py      the layers of hybrid models that are made of those
positions.py   position encodings that depend on length
images.py      the encodings of images, and their place in a pass
forward.py     the forward pass, and the check that a model can be served
linear.py      faster matrix products on the CPU
sampling.py    from logits to a token
loop.py        the thread that ties them together
plain.py       the same interface on `generate`, for every other model
"""
