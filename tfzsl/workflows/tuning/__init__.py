"""`tfzsl tune`: which settings to try, the trials, and the run that follows."""
