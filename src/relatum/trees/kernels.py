"""The loops over bits and bins."""

import numpy as np

from relatum.runtime.compiling import jit


@jit()
def mark(bits, rows, places, first):  # type: ignore[no-untyped-def]
    """Set bit `first + places[i]` of `rows[i]`, where neither is negative."""
    for i in range(len(rows)):
        if rows[i] >= 0 and places[i] >= 0:
            bit = first + places[i]
            bits[rows[i], bit >> 6] |= np.uint64(1) << np.uint64(bit & 63)


@jit(inline="always")
def _gather(rows, bits, bins, any_bits, top_bins):  # type: ignore[no-untyped-def]
    for row in rows:
        words, levels = bits[row], bins[row]
        for word in range(len(words)):
            any_bits[word] |= words[word]
        for column in range(len(levels)):
            top_bins[column] = max(top_bins[column], levels[column])


@jit()
def carried(starts, rows, bits, bins):  # type: ignore[no-untyped-def]
    """Give for each run of `rows` the bits that any of them has, and their highest bins."""
    any_bits = np.zeros((len(starts) - 1, bits.shape[1]), np.uint64)
    top_bins = np.zeros((len(starts) - 1, bins.shape[1]), np.uint8)
    for run in range(len(starts) - 1):
        _gather(rows[starts[run] : starts[run + 1]], bits, bins, any_bits[run], top_bins[run])
    return any_bits, top_bins


@jit()
def passing(starts, rows, classes, count, bits, bins, column_starts):  # type: ignore[no-untyped-def]
    """Count by class the examples that pass each test. Example i has the rows `rows[starts[i]:starts[i + 1]]`.

    A word's 64 counters are kept as bytes in eight words, which are emptied before any can overflow.
    """
    words, first = bits.shape[1], 64 * bits.shape[1]
    counts = np.zeros((count, first + column_starts[-1]), np.int32)
    any_bits, top_bins = np.empty(words, np.uint64), np.empty(bins.shape[1], np.uint8)
    lanes = np.zeros((8, words), np.uint64)
    for label in range(count):
        ours, members = counts[label], np.flatnonzero(classes == label)
        for place, example in enumerate(members):
            any_bits[:], top_bins[:] = 0, 0
            _gather(rows[starts[example] : starts[example + 1]], bits, bins, any_bits, top_bins)
            for shift in range(8):
                lane = lanes[shift]
                for word in range(words):
                    lane[word] += any_bits[word] >> np.uint64(shift) & np.uint64(0x0101010101010101)
            for column in range(len(top_bins)):
                if top_bins[column] > 1:
                    ours[first + column_starts[column] + top_bins[column] - 2] += 1
            if place % 255 == 254 or place == len(members) - 1:
                for shift in range(8):
                    for word in range(words):
                        for byte in range(8 if lanes[shift, word] else 0):
                            ours[64 * word + 8 * byte + shift] += lanes[shift, word] >> np.uint64(8 * byte) & np.uint64(
                                255
                            )
                        lanes[shift, word] = 0
        for column in range(len(top_bins) if len(members) else 0):
            for test in range(first + column_starts[column + 1] - 2, first + column_starts[column] - 1, -1):
                ours[test] += ours[test + 1]
    return counts


@jit()
def gains(counts, totals, least, costs, n_log_n):  # type: ignore[no-untyped-def]
    """Give each test's net gain, or -1 if a branch is too small, and its split's entropy; in bits an example."""
    size, found = totals.sum(), np.empty((2, counts.shape[1]))
    passed, mixed = np.zeros(counts.shape[1], np.int32), np.zeros(counts.shape[1])
    before = n_log_n[size]
    for label in range(len(totals)):
        before -= n_log_n[totals[label]]
        for test in range(len(passed) if totals[label] else 0):
            passed[test] += counts[label, test]
            mixed[test] -= n_log_n[counts[label, test]] + n_log_n[totals[label] - counts[label, test]]
    for test in range(len(passed)):
        sides = n_log_n[passed[test]] + n_log_n[size - passed[test]]
        gain = (before - sides - mixed[test] - costs[test]) / size
        found[0, test] = gain if least <= passed[test] <= size - least else -1.0
        found[1, test] = (n_log_n[size] - sides) / size
    return found
