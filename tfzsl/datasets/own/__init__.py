"""A user's own data: a class table with class folders or tables of samples, and what they give a classifier."""
