"""Each word's tag probabilities -> the entities that are more likely than not.

The head judges each word alone, so its likeliest tags need not agree: an I- after an O is a fragment that
is nearly always wrong. Here only well-formed rows of tags count, each weighted by the product of its tags'
probabilities. An entity's probability is the share of the rows that hold it. Two that overlap share no row,
so they cannot both pass a half.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

_SETTLED = 1e-7


class Decoded(NamedTuple):
    tags: tf.Tensor  # [words] well formed
    confidences: tf.Tensor  # [words] the probability of that tag
    first: tf.Tensor  # [entities] a word
    last: tf.Tensor  # [entities] a word, within the entity
    types: tf.Tensor  # [entities]
    probabilities: tf.Tensor  # [entities]


def decode(logits: tf.Tensor, begins_text: tf.Tensor) -> Decoded:
    """`logits` are [words, tags] for all texts in a row. The tags are O, then B- and I- of each type."""
    marginals, goes_on = _over_well_formed_rows(logits, begins_text)
    sure = tf.where(tf.reduce_max(marginals, 1) > 0.5, tf.argmax(marginals, 1, tf.int32), 0)
    type_ = (sure - 1) // 2  # -1 outside

    # An entity over a half has every tag over a half, so these runs are the only candidates.
    continues = (sure > 0) & (sure % 2 == 0) & (type_ == tf.roll(type_, 1, 0))
    run = tf.cumsum(tf.cast(~continues, tf.int32)) - 1
    first = tf.where(~continues)[:, 0]
    last = tf.math.segment_max(tf.range(tf.size(run, tf.int64)), run)

    def of_own_type(values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values * tf.one_hot(type_, tf.shape(values)[1], dtype=values.dtype), 1)

    steps = tf.where(continues, of_own_type(goes_on), of_own_type(marginals[:, 1::2]))
    ends = 1 - tf.gather(of_own_type(_next(goes_on)), last)
    probabilities = tf.math.segment_prod(steps, run) * ends
    kept = probabilities > 0.5

    tags = tf.where(tf.gather(kept, run), sure, 0)
    confidences = tf.cast(tf.gather(marginals, tags, batch_dims=1), tf.float32)
    of_runs = (first, last, tf.gather(type_, first), tf.cast(probabilities, tf.float32))
    return Decoded(tags, confidences, *(tf.boolean_mask(values, kept) for values in of_runs))


def _over_well_formed_rows(logits: tf.Tensor, begins_text: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Forward-backward: each tag's probability, [words, tags], and the probability that an entity which
    holds the word before goes on through this one, [words, types]."""
    alone = tf.nn.softmax(tf.cast(logits, tf.float64)) + 1e-100
    outside, begin = alone[:, :1], alone[:, 1::2]
    inside = tf.where(begins_text[:, None], tf.zeros_like(begin), alone[:, 2::2])

    def weighed(gain: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`gain` is the log of how much likelier the words from here on are with an entity open."""
        ahead = tf.exp(_next(gain))
        return ahead, outside + tf.reduce_sum(begin * ahead, 1, keepdims=True)

    def backward(gain: tf.Tensor) -> tf.Tensor:
        ahead, afresh = weighed(gain)
        return tf.math.log1p(inside * ahead / afresh)

    gain = _settle(backward, tf.zeros_like(inside))
    ahead, afresh = weighed(gain)
    goes_on = 1 - tf.exp(-gain)

    def tags_after(held: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """O, B- and I-, given the probability that each word is in an entity of each type."""
        continued = tf.roll(held, 1, 0) * goes_on
        free = tf.maximum(1 - tf.reduce_sum(continued, 1, keepdims=True), 0) / afresh
        return free * outside, free * begin * ahead, continued

    none, begun, continued = tags_after(_settle(lambda held: sum(tags_after(held)[1:]), begin + inside))
    by_type = tf.reshape(tf.stack([begun, continued], 2), tf.shape(alone[:, 1:]))
    return tf.concat([none, by_type], 1), goes_on


def _next(values: tf.Tensor) -> tf.Tensor:
    """The last word gets the first's, which like any text's first continues nothing."""
    return tf.roll(values, -1, 0)


def _settle(step: Callable[[tf.Tensor], tf.Tensor], start: tf.Tensor) -> tf.Tensor:
    """Solves a recurrence along the words by updating them all at once until none moves.

    A word sways others only within an entity, so few rounds do, where a scan takes one for every word.
    """
    return tf.while_loop(
        lambda before, now: tf.reduce_any(tf.abs(now - before) > _SETTLED),
        lambda before, now: (now, step(now)),
        (start, step(start)),
        shape_invariants=(tf.TensorShape([None, None]),) * 2,
    )[1]
