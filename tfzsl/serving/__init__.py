"""The classifier, its storage and its export."""
