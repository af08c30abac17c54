"""The version of each stored format. One changes alone, and its readers go on opening every earlier one."""

RUN = 2  # Runs and searches of version 1 were started under other defaults, and resume with their own.
CHECKPOINT = 1
CLASSIFIER = 2  # Its layers have keywords that version 1 lacks.
SEARCH = 2
FEATURES = 1
EXPORT = 1
