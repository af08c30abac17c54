"""Datasets, class tables, their readers and the tf.data pipelines."""
