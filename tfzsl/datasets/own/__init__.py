"""A user's own data: a class table, with class folders of images or a table of samples."""
