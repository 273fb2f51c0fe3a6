"""Guesses at a sequence's next tokens, copied from where its ending appeared before.

A pass checks a whole guess at once, and only tokens that the model would have chosen anyway are kept.
"""

from array import array

import numpy as np

LONGEST_MATCH = 12
LONGEST_DRAFT = 16


def draft(tokens: "array[int]", min_chance: float) -> list[int]:
    """The likely next tokens, for as long as the estimated chance that all are right is at least `min_chance`."""
    history = np.array(tokens)
    # The positions that follow an earlier copy of the longest ending that has one.
    following, matched = np.flatnonzero(history[:-1] == history[-1]) + 1, 1
    while matched < min(LONGEST_MATCH, len(history)):
        longer = following[following > matched]
        longer = longer[history[longer - matched - 1] == history[-matched - 1]]
        if not len(longer):
            break
        following, matched = longer, matched + 1

    guess: list[int] = []
    chance, sources = 1.0, following[-8:].tolist()
    while sources and len(guess) < LONGEST_DRAFT:
        candidates = [tokens[source] for source in sources]
        token = max(reversed(candidates), key=candidates.count)
        agreeing = [source for source in sources if tokens[source] == token]
        # Trust grows with the length of the match and with the number of copies that agree.
        evidence = (matched + len(guess)) * len(agreeing)
        chance *= len(agreeing) / len(sources) * evidence / (evidence + 2)
        if chance < min_chance or token < 0:  # an image's token cannot be written
            break
        guess.append(token)
        sources = [source + 1 for source in agreeing if source + 1 < len(tokens)]
    return guess
