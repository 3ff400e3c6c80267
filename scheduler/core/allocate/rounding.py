"""Rounds a flow at random, so that it is still a flow and each link keeps its expected value.

This is dependent rounding (Gandhi, Khuller, Parthasarathy and Srinivasan, 2006). A node whose total is whole never has
just one fractional link, so those links form cycles. Flow is pushed round one, either way, until a link is whole.
"""

import math
from collections import defaultdict

import numpy as np

from scheduler.records.arrays import Floats, Integers

WHOLE_WITHIN = 1e-6


class _Network:
    """A flow that is being rounded, with the links at each node that are still fractional."""

    def __init__(self, tails: Integers, heads: Integers, flow: Floats) -> None:
        self.ends = list(zip(tails.tolist(), heads.tolist(), strict=True))
        self.flow = flow.tolist()
        self.fractional: dict[int, dict[int, None]] = defaultdict(dict)  # each node's links, in a repeatable order
        for link, ends in enumerate(self.ends):
            for node in ends:
                self.fractional[node][link] = None
            self.move(link, 0)

    def move(self, link: int, by: float) -> None:
        """Add `by` to a link's flow. If the flow is then whole, the link is no longer fractional."""
        self.flow[link] += by
        if abs(self.flow[link] - round(self.flow[link])) < WHOLE_WITHIN:
            for node in self.ends[link]:
                del self.fractional[node][link]

    def cycle(self, node: int) -> list[tuple[int, int]]:
        """Walk from `node` to a cycle of fractional links. Return each link with 1 if it is walked forward, or -1.

        At a dead end, round the last link and return an empty list.
        """
        walk: list[tuple[int, int]] = []
        seen: dict[int, int] = {}
        came_by = -1
        while node not in seen:
            seen[node] = len(walk)
            link = next((link for link in self.fractional[node] if link != came_by), None)
            if link is None:  # a dead end, which only the solver's tolerance can cause
                self.move(came_by, round(self.flow[came_by]) - self.flow[came_by])
                return []
            tail, head = self.ends[link]
            walk.append((link, 1 if tail == node else -1))
            node = head if tail == node else tail
            came_by = link
        return walk[seen[node] :]

    def room(self, cycle: list[tuple[int, int]], way: int) -> float:
        """Return how much flow can be pushed round the cycle, in the direction `way`, before a link is whole."""
        signed = (way * sign * self.flow[link] for link, sign in cycle)
        return min(math.ceil(flow) - flow for flow in signed)


def rounded_flow(tails: Integers, heads: Integers, flow: Floats, rng: np.random.Generator) -> Integers:
    """Round each link's flow up or down at random. Link k goes from the node `tails[k]` to the node `heads[k]`.

    At every node, what comes in less what goes out must be whole. The rounding does not change it.
    """
    network = _Network(tails, heads, flow)
    for node, links in network.fractional.items():
        while links:
            if cycle := network.cycle(node):
                forward = network.room(cycle, 1)
                back = network.room(cycle, -1)
                step = forward if rng.random() * (forward + back) < back else -back
                for link, sign in cycle:
                    network.move(link, sign * step)
    return np.round(network.flow).astype(np.int64)
