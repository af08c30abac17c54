"""What is done to features and class vectors before a model sees them."""
