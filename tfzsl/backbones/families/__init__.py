"""What is particular to a family of networks: how it is built, how it scales pixels, and its stages."""
