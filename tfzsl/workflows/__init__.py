"""One file for each verb, with the checks and the run folder that they share."""
