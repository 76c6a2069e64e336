"""Two ways to know at once whether a user has an item, and the swaps made with each.

An *attempt* takes two links (u, a) and (v, b), and swaps their items to give (u, b) and (v, a),
unless either is a link already. So every user and item keeps its degree. The kernels share:

    ends      2 · links: each link's user and item, side by side
    drawn     2 · attempts: the numbers of each attempt's two links; then `PADDING` zeros
    matrix    users · items bits: bit user · `width` + item is set if that is a link
    firsts    users + 1: a user's hash table is the buckets `firsts[user]` up to `firsts[user + 1]`
    slots     buckets · `LINE`: in each bucket, `LINE` − 1 slots for items, and an overflow count

An item goes into the first bucket with room, starting from the one that it hashes to, and adds one
to the overflow count of each that it passes. So a search can stop at a count of zero, and a removal
needs no tombstone. Cache misses are the whole cost, so memory is prefetched.
"""

import numpy as np

from aftertaste.log.links import Links
from aftertaste.runtime.arrays import Int32s, Int64s, Out, UInt64s, aligned_zeros, starts_of
from aftertaste.runtime.intrinsics import LINE, lowest_bit, matches, prefetch
from aftertaste.runtime.jit import helper, kernel

_AHEAD = 12  # attempts by which memory is prefetched
PADDING = 6 * _AHEAD  # so that prefetching never reads past the end of `drawn`
_LOAD = 6  # items a bucket, on average
_OVERFLOW = LINE - 1  # a bucket's last slot counts the items that found it full
_ONE = np.uint64(1)


class BitMatrix:
    """One bit for each user and item."""

    def __init__(self, links: Links, ends: Int32s) -> None:
        self._width, self._bits = links.n_items, np.zeros(self.bytes_for(links) // 8, np.uint64)
        _fill_matrix(ends, self._width, self._bits)

    @staticmethod
    def bytes_for(links: Links) -> int:
        return (links.n_users * links.n_items // 64 + 1) * 8

    def swap(self, drawn: Int32s, ends: Int32s) -> None:
        _swap_in_matrix(drawn, self._width, ends, self._bits)


class HashTables:
    """A table for each user, of buckets that fill a cache line. A slot holds item + 1, or 0."""

    def __init__(self, links: Links, ends: Int32s) -> None:
        self._firsts = starts_of(-(-links.user_degrees // _LOAD))
        self._slots = aligned_zeros(LINE * self._firsts[-1], np.int32)
        _fill_tables(ends, self._firsts, self._slots)

    @staticmethod
    def bytes_for(links: Links) -> int:
        return 4 * LINE * (len(links) // _LOAD + links.n_users)

    def swap(self, drawn: Int32s, ends: Int32s) -> None:
        _swap_in_tables(drawn, self._firsts, ends, self._slots)


@helper
def _ends_of(drawn: Int32s, attempt: int, ends: Int32s) -> tuple[int, int, int, int]:
    """The attempt's links (u, a) and (v, b), as u, a, v, b."""
    first, second = np.uint64(2 * drawn[2 * attempt]), np.uint64(2 * drawn[2 * attempt + 1])
    return ends[first], ends[first + _ONE], ends[second], ends[second + _ONE]


@helper
def _flip(matrix: UInt64s, cell: int, bit: np.uint64) -> None:
    """Flip the cell if `bit` is 1, and leave it if 0."""
    matrix[np.uint64(cell >> 6)] ^= bit << np.uint64(cell & 63)


@helper
def _bit(matrix: UInt64s, cell: int) -> np.uint64:
    return matrix[np.uint64(cell >> 6)] >> np.uint64(cell & 63) & _ONE


@kernel
def _fill_matrix(ends: Int32s, width: int, matrix: Out[UInt64s]) -> None:
    for end in range(0, len(ends), 2):
        _flip(matrix, ends[end] * width + ends[end + 1], _ONE)


@kernel
def _swap_in_matrix(drawn: Int32s, width: int, ends: Out[Int32s], matrix: Out[UInt64s]) -> None:
    for attempt in range((len(drawn) - PADDING) // 2):
        prefetch(ends, 2 * drawn[2 * attempt + 4 * _AHEAD])
        prefetch(ends, 2 * drawn[2 * attempt + 4 * _AHEAD + 1])
        u, a, v, b = _ends_of(drawn, attempt + _AHEAD, ends)
        for cell in (u * width + a, u * width + b, v * width + a, v * width + b):
            prefetch(matrix, cell >> 6)
        u, a, v, b = _ends_of(drawn, attempt, ends)
        # No branch: on dense logs it could not be predicted.
        allowed = _ONE ^ (_bit(matrix, u * width + b) | _bit(matrix, v * width + a))
        for cell in (u * width + a, u * width + b, v * width + a, v * width + b):
            _flip(matrix, cell, allowed)
        change = (a ^ b) * np.int64(allowed)  # XOR with it exchanges a and b, or does nothing
        ends[2 * drawn[2 * attempt] + 1] = a ^ change
        ends[2 * drawn[2 * attempt + 1] + 1] = b ^ change


@helper
def _bucket(low: int, high: int, item: int, step: int) -> int:
    """The first slot of the bucket to try at this step, of a table's buckets `low` to `high`."""
    # A multiplicative hash: the constant is a prime near 2**32 over the golden ratio.
    bucket = low + (((item * 0x9E3779B1) & 0xFFFFFFFF) * (high - low) >> 32) + step
    return LINE * (bucket if bucket < high else bucket - high + low)


@helper
def _slots_holding(slots: Int32s, bucket: int, value: int) -> np.uint64:
    """A mask with a bit for each item slot of the bucket that holds `value`."""
    return matches(slots, bucket, value) & np.uint64((1 << _OVERFLOW) - 1)


@helper
def _has(slots: Int32s, low: int, high: int, item: int) -> bool:
    step, found, overflowed = 0, False, True
    while overflowed & (step < high - low) & (not found):
        bucket = _bucket(low, high, item, step)
        found, overflowed = (
            _slots_holding(slots, bucket, item + 1) != 0,
            slots[bucket + _OVERFLOW] != 0,
        )
        step += 1
    return found


@helper
def _claim(slots: Int32s, low: int, high: int, item: int, value: int) -> int:
    """The first slot that holds `value`, among the buckets that the item tries in turn.

    `value` is 0 to enter the item, and item + 1 to remove it. The overflow counts of the buckets
    that are passed rise or fall to match. The caller must then write the slot.
    """
    step, bucket = 0, _bucket(low, high, item, 0)
    while not _slots_holding(slots, bucket, value):
        slots[bucket + _OVERFLOW] += -1 if value else 1
        step += 1
        bucket = _bucket(low, high, item, step)
    return bucket + lowest_bit(_slots_holding(slots, bucket, value))


@kernel
def _fill_tables(ends: Int32s, firsts: Int64s, slots: Out[Int32s]) -> None:
    for end in range(0, len(ends), 2):
        user, item = ends[end], ends[end + 1]
        slots[_claim(slots, firsts[user], firsts[user + 1], item, 0)] = item + 1


@kernel
def _swap_in_tables(drawn: Int32s, firsts: Int64s, ends: Out[Int32s], slots: Out[Int32s]) -> None:
    for attempt in range((len(drawn) - PADDING) // 2):
        for side in range(2):
            prefetch(ends, 2 * drawn[2 * attempt + 6 * _AHEAD + side])
            prefetch(firsts, ends[2 * drawn[2 * attempt + 4 * _AHEAD + side]])
        u, a, v, b = _ends_of(drawn, attempt + _AHEAD, ends)
        for user in (np.uint32(u), np.uint32(v)):
            prefetch(slots, _bucket(firsts[user], firsts[user + _ONE], a, 0))
            prefetch(slots, _bucket(firsts[user], firsts[user + _ONE], b, 0))
        u, a, v, b = _ends_of(drawn, attempt, ends)
        u_low, u_high, v_low, v_high = firsts[u], firsts[u + 1], firsts[v], firsts[v + 1]
        if not _has(slots, u_low, u_high, b) | _has(slots, v_low, v_high, a):
            u_out, u_in = _claim(slots, u_low, u_high, a, a + 1), _claim(slots, u_low, u_high, b, 0)
            v_out, v_in = _claim(slots, v_low, v_high, b, b + 1), _claim(slots, v_low, v_high, a, 0)
            slots[u_out], slots[u_in], slots[v_out], slots[v_in] = 0, b + 1, 0, a + 1
            ends[2 * drawn[2 * attempt] + 1], ends[2 * drawn[2 * attempt + 1] + 1] = b, a
