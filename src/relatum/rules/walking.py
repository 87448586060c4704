"""The one walk that mining, prediction and explanation share: the paths from an entity, grouped by their steps.

A path visits no entity twice. Its *cost* is the number of ways in which it could have gone on at each entity on the
way, multiplied. A limit on the cost bounds the work for each first step, lets paths run long exactly where the graph
is sparse, and admits the same paths from either end.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from relatum.rules.links import Links
from relatum.runtime.compiling import jit

LONGEST = 6
_ROOM = 1 << 20  # for the paths from one entity; the shortest are found first


class Reach(NamedTuple):
    steps: int
    cost: float  # of a path of three steps or more
    hub: float  # the cost of a path of two


class Trie(NamedTuple):
    """Sequences of directions with their prefixes shared. The first nodes are the roots."""

    first_children: np.ndarray
    steps: np.ndarray  # the direction that leads to each node

    @classmethod
    def of(cls, roots: np.ndarray, bodies: np.ndarray, directions: int) -> tuple["Trie", np.ndarray]:
        """Also give each body's node. `bodies` is padded with -1, and there is a root for each direction."""
        nodes, keys = roots.astype(np.int64), []
        count = directions
        for steps in bodies.T:
            going = steps >= 0
            level, places = np.unique(nodes[going] * directions + steps[going], return_inverse=True)
            nodes[going] = count + places
            keys.append(level)
            count += len(level)
        parents, steps = np.divmod(np.concatenate(keys), directions)
        first_children = directions + parents.searchsorted(np.arange(count + 1))
        return cls(first_children, np.r_[np.zeros(directions), steps].astype(np.int32)), nodes


class Walk(NamedTuple):
    """Working space, and the result: a *run* for each body, with an *arrival* for each entity that it reaches."""

    run_nodes: np.ndarray
    run_stops: np.ndarray  # in the arrivals
    ends: np.ndarray  # of each arrival
    weights: np.ndarray  # of each arrival: its paths, and the chance that a random walk takes them, out and back
    last_stops: np.ndarray  # of each arrival's first path
    places: np.ndarray  # of each entity among the arrivals; stale unless `ends` agrees
    stops: np.ndarray  # the entities from which paths may go on: entity, and the stop before it
    stop_weights: np.ndarray  # cost, chance out, chance back
    frontiers: np.ndarray  # node, first stop, last stop + 1, depth
    moves: np.ndarray  # stop, group, the next move in this direction
    by_direction: np.ndarray  # child node, first move, directions in use

    @classmethod
    def of(cls, links: Links, directions: int) -> "Walk":
        whole, real = partial(np.empty, dtype=np.int32), partial(np.empty, dtype=np.float32)
        return cls(
            np.empty(_ROOM, np.int64), whole(_ROOM), whole(_ROOM), real((_ROOM, 3)), whole(_ROOM),
            np.zeros(len(links.degrees), np.int32), whole((_ROOM, 2)), real((_ROOM, 3)), np.empty((_ROOM, 4), np.int64),
            whole((_ROOM, 3)), np.full((3, directions), -1, np.int64),
        )  # fmt: skip


@jit(error_model="numpy")
def walk(links: Links, trie: Trie, root: int, anchor: int, reach: Reach, space: Walk) -> int:
    """Follow the bodies under `root`, and return the number of runs.

    With a root of -1, follow every body. A run's node is then the body itself: its steps, each plus one, as the
    digits of a number in base directions + 1.
    """
    first_groups, directions, first_edges, ends, traits, sizes, degrees = links
    run_nodes, run_stops, arrivals, weights, last_stops, places = space[:6]
    stops, stop_weights, frontiers, moves, by_direction = space[6:]
    first_children, steps = trie
    children, first_moves, used = by_direction[0], by_direction[1], by_direction[2]
    free, base, visited = root < 0, len(used) + 1, np.empty(LONGEST, np.int32)
    stops[0, 0], stops[0, 1], stop_weights[0] = anchor, -1, 1
    frontiers[0, 0], frontiers[0, 1], frontiers[0, 2], frontiers[0, 3] = max(root, 0), 0, 1, 0
    done, queued, stop_count, runs, count = 0, 1, 1, 0, 0
    while done < queued and count < _ROOM:
        node, low, high, depth = frontiers[done, 0], frontiers[done, 1], frontiers[done, 2], frontiers[done, 3]
        done += 1
        if not free:
            for child in range(first_children[node], first_children[node + 1]):
                children[steps[child]] = child
        move_count = used_count = 0
        for stop in range(low, high):
            for group in range(first_groups[stops[stop, 0]], first_groups[stops[stop, 0] + 1]):
                direction = directions[group]
                if (free or children[direction] >= 0) and move_count < _ROOM:
                    if first_moves[direction] < 0:
                        used[used_count] = direction
                        used_count += 1
                    moves[move_count, 0], moves[move_count, 1] = stop, group
                    moves[move_count, 2], first_moves[direction] = first_moves[direction], move_count
                    move_count += 1
        limit = reach.hub if depth == 0 else reach.cost
        for turn in range(used_count):
            direction = used[turn]
            child = node * base + direction + 1 if free else children[direction]
            goes_on = depth + 1 < reach.steps and (free or first_children[child + 1] > first_children[child])
            move, first_moves[direction] = first_moves[direction], -1
            first_arrival, first_stop = count, stop_count
            while move >= 0:
                stop, group, move = moves[move, 0], moves[move, 1], moves[move, 2]
                before = stop
                for back in range(depth + 1):
                    visited[back], before = stops[before, 0], stops[before, 1]
                cost, out = stop_weights[stop, 0], stop_weights[stop, 1] / np.float32(sizes[group])
                for edge in range(first_edges[group], first_edges[group + 1]):
                    end, seen = ends[edge], count == _ROOM
                    for back in range(depth + 1):
                        seen |= visited[back] == end
                    if seen:
                        continue
                    home, place = stop_weights[stop, 2] / np.float32(sizes[traits[edge]]), places[end]
                    if first_arrival <= place < count and arrivals[place] == end:
                        weights[place, 0] += 1
                        weights[place, 1] += out
                        weights[place, 2] += home
                    else:
                        places[end], arrivals[count], last_stops[count] = count, end, stop
                        weights[count, 0], weights[count, 1], weights[count, 2] = 1, out, home
                        count += 1
                    if goes_on and 0 < cost * (degrees[end] - 1) <= limit and stop_count < _ROOM:
                        stops[stop_count, 0], stops[stop_count, 1] = end, stop
                        stop_weights[stop_count, 0] = cost * (degrees[end] - 1)
                        stop_weights[stop_count, 1], stop_weights[stop_count, 2] = out, home
                        stop_count += 1
            if count > first_arrival:
                run_nodes[runs], run_stops[runs] = child, count
                runs += 1
            if stop_count > first_stop:
                frontiers[queued, 0], frontiers[queued, 1] = child, first_stop
                frontiers[queued, 2], frontiers[queued, 3] = stop_count, depth + 1
                queued += 1
        if not free:
            for child in range(first_children[node], first_children[node + 1]):
                children[steps[child]] = -1
    return runs
