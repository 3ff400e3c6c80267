"""The Whittle index of a two-state mother, in closed form."""

import torch
from torch import Tensor


def whittle_index(engage: Tensor, discount: float, weeks_left: Tensor | None = None) -> Tensor:
    """Turn `engage[mother, state, action]`, the chance of engaging next week, into `index[mother, state]`.

    State 1 is engaged and action 1 is a call. With `lift[s] = engage[s, 1] - engage[s, 0]`,

        index[s] = γ · lift[s] · (1 + c + c² + …),    c = γ · (engage[1, a] - engage[0, a])

    where a is 0 for the state with the larger lift and 1 for the other. `weeks_left[mother]` cuts the
    series at that many terms. Leading dimensions broadcast.
    """
    if engage.shape[-2:] != (2, 2):
        raise ValueError("engage must have the shape [mother, 2, 2]")
    if not 0 < discount < 1:
        raise ValueError("discount must be between 0 and 1")
    lift = engage[..., 1] - engage[..., 0]
    carry = discount * (engage[..., 1, :] - engage[..., 0, :])
    carry = torch.where(lift[..., :1] >= lift[..., 1:], carry, carry.flip(-1))
    index = discount * lift / (1 - carry)
    return index if weeks_left is None else index * (1 - carry ** weeks_left.clamp(min=0)[..., None])
