"""A review's answers: the log, what it adds up to, `labels.csv`, and the folder that holds them."""
