"""The version of each stored format. One changes alone, and its readers go on opening every earlier one."""

RUN = 3
CHECKPOINT = 1
CLASSIFIER = 4
SEARCH = 3
COMPARISON = 1
REVIEW = 2
SORTED = 2
FEATURES = 1
EXPORT = 1
