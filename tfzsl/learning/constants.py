"""The learner's shared constants. Most are only where a measurement on the user's own photos starts from."""

# The usual cosine between two photos of one class, once they are centred and whitened.
LIKENESS = 0.4
# The variance of a class's unit features, for when there is a single labelled photo in all.
SPREAD = 0.15
# Added to a covariance, in mean eigenvalues: always, and for each column per degree of freedom.
RIDGE, RIDGE_FOR_FEW = 0.1, 0.3
# Rows about this narrow would lose much by being scaled to one length.
NARROW = 4

# The starting `Strengths`, and how far the photos are expected to move them. That of `match` is of its logarithm.
FADE, MATCH, BAR = 0.1, 10.0, 0.7
SHARE_DEVIATION, MATCH_DEVIATION = 0.2, 0.5
# The folds of the examples, and how many photos a starting value counts for in a mean.
FOLDS, PRIOR_PHOTOS = 4, 2

# What a heap in full use leaves of the earlier logits, and the rounds in which it is shared out.
HEAP_KEPT, HEAP_ROUNDS = 0.4, 8
# A heap is unused up to the first evenness of its classes' shares, and in full use from the second.
UNEVEN, EVEN = 0.6, 0.8
# Of the answers that a heap changes, the share that becomes right less the share that becomes wrong.
NET_GAIN = 0.35

# The share of listed classes' photos that may be taken for strangers, in a heap and by the notice of strange photos.
STRANGER_RATE = 0.05
# Photos from another day match less well than held-out ones, so their thresholds use this much of a rate.
CAUTION = 0.5
# The precision that `sure` stands for, and the confidence with which held-out photos must show it.
SURE_PRECISION, SURE_CONFIDENCE = 0.9, 0.8
# A label is a suspect if the best class is this much likelier, and a guess by the root of this.
SUSPECT_ODDS = 4
