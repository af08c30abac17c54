"""The version of each stored format. One changes alone, and its readers go on opening every earlier one."""

RUN = 1
CHECKPOINT = 1
CLASSIFIER = 1
SEARCH = 1
FEATURES = 1
EXPORT = 1
