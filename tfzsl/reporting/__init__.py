"""The report, its plots and TensorBoard."""
