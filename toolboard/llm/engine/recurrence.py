"""Convolutions and recurrences for a packed pass. Each chunk continues from its own sequence's state.

A state is a list of tensors, one for each such operation in the model, and is never changed once it is made. An
operation does not make the next one at once. It leaves a function that gives the state after any of the chunk's
tokens, which is called when it is known how many drafts were right, and wherever a state is worth keeping.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from toolboard.llm.engine.packing import Batch, PackedPass, Unsupported
from toolboard.llm.engine.scheduler import Chunk

# Nothing of what has faded this far is left in 32 bits, and still smaller numbers are slow to multiply.
_LEAST_LOG_DECAY = -50.0


def convolve(packed: PackedPass, layer: nn.Module, inputs: Tensor) -> Tensor:
    """A causal convolution of each channel of (tokens, channels). Its state is the last few inputs."""
    if type(layer) is not nn.Conv1d:
        raise Unsupported("its convolutions have been adapted")
    taps = layer.weight[:, 0].T.float().contiguous()
    nothing = inputs.new_zeros(len(taps) - 1, inputs.shape[1])
    history = torch.cat([inputs, *(_state(chunk, nothing) for chunk in packed.chunks)])
    sources = packed.layout(_sources, len(taps), inputs.device)
    for chunk, first in zip(packed.chunks, packed.first_rows.tolist(), strict=False):
        chunk.updates.append(partial(_last_inputs, history, sources, first))
    outputs = inputs * taps[-1]
    for tap in range(len(taps) - 1):
        outputs.addcmul_(history.index_select(0, sources[tap]), taps[tap])
    return (outputs if layer.bias is None else outputs.add_(layer.bias)).to(inputs.dtype)


def _sources(packed: PackedPass, taps: int, device: torch.device) -> Tensor:
    """(taps, tokens): the rows that each token reads, where the chunks' earlier inputs follow the packed row."""
    columns = []
    for index, chunk in enumerate(packed.chunks):
        earlier = packed.first_rows[-1] + index * (taps - 1) + np.arange(taps - 1)
        rows = np.concatenate([earlier, packed.first_rows[index] + np.arange(len(chunk.tokens))])
        columns.append(rows[np.add.outer(np.arange(taps), np.arange(len(chunk.tokens)))])
    return torch.as_tensor(np.concatenate(columns, axis=1), device=device)


def _last_inputs(history: Tensor, sources: Tensor, first: int, count: int) -> Tensor:
    return history.index_select(0, sources[1:, first + count - 1])


def recur(
    packed: PackedPass, query: Tensor, key: Tensor, value: Tensor, log_decay: Tensor, rate: Tensor | None = None
) -> Tensor:
    """Linear attention, in fp32. At each token a head's state fades, gains key ⊗ value, and is read by the query.

    With a `rate` it is the delta rule: what is stored is that share of the gap between the value and what the state
    already gives for the key. Vectors are (tokens, heads, width), and the rest (tokens, heads). Queries and keys may
    have fewer heads.
    """
    heads = value.shape[1]
    if key.shape[1] not in (1, heads):
        query, key = (each.repeat_interleave(heads // key.shape[1], dim=1) for each in (query, key))
    inputs = [query, key, value, log_decay[..., None], *([] if rate is None else [rate[..., None]])]
    batches, order = packed.layout(_by_size, value.device)
    outputs = []
    for batch in batches:
        padded = [each.index_select(0, batch.rows).view(*batch.offsets.shape, *each.shape[1:]) for each in inputs]
        output = _recur(
            [packed.chunks[member] for member in batch.members],
            *(each.transpose(1, 2).float().contiguous() for each in padded),
        )
        outputs.append(output.transpose(1, 2).flatten(0, 1))
    return torch.cat(outputs).index_select(0, order)


def _by_size(packed: PackedPass, device: torch.device) -> tuple[list[Batch], Tensor]:
    return packed.batches([len(chunk.tokens).bit_length() // 3 for chunk in packed.chunks], device)


def _recur(
    chunks: list[Chunk], query: Tensor, key: Tensor, value: Tensor, log_decay: Tensor, rate: Tensor | None = None
) -> Tensor:
    """All of a chunk's tokens at once. Every tensor is (chunks, heads, tokens, width)."""
    _, heads, tokens, width = value.shape
    nothing = value.new_zeros(()).expand(heads, key.shape[-1], width)
    states = [_state(chunk, nothing) for chunk in chunks]
    # How much is left at each token: of the state before the chunk, and of what each earlier token stored.
    left_of_state = _left(log_decay.cumsum(2))
    left = _left(log_decay.expand(-1, -1, -1, tokens).tril(-1).cumsum(2)).tril_()

    readers = query if rate is None else torch.cat([query, key], dim=2)
    read = torch.stack([reader @ state for reader, state in zip(readers, states, strict=True)])
    if rate is not None:
        # Each token's gap depends on what the tokens before it stored, which is a triangular system.
        gaps = rate * (value - left_of_state * read[:, :, tokens:])
        overlaps = rate * left * (key @ key.mT)
        value = torch.linalg.solve_triangular(overlaps, gaps, upper=False, unitriangular=True)
    for chunk, *parts in zip(chunks, states, left_of_state, log_decay, key, value, strict=True):
        chunk.updates.append(partial(_state_after, *parts))
    return (left * (query @ key.mT) @ value).addcmul_(left_of_state, read[:, :, :tokens])


def _state_after(
    state: Tensor, left_of_state: Tensor, log_decay: Tensor, key: Tensor, value: Tensor, count: int
) -> Tensor:
    stored = value[:, :count]
    if count > 1:  # each has faded by the decays of the tokens after it
        later = nn.functional.pad(log_decay[:, 1:count], (0, 0, 0, 1))
        stored = stored * _left(later.flip(1).cumsum(1).flip(1))
    keys = key[:, :count].mT.expand(len(state), -1, -1)
    return (state * left_of_state[:, count - 1, None]).baddbmm_(keys, stored)


def _left(log_decay: Tensor) -> Tensor:
    return log_decay.clamp_(min=_LEAST_LOG_DECAY).exp_()


def _state(chunk: Chunk, at_start: Tensor) -> Tensor:
    """For the operation that is running, which is the first that has left no update."""
    state: Tensor = chunk.sequence.state[len(chunk.updates)] if chunk.start else at_start
    return state
