"""The benchmarks of docs/benchmarks.md. `python -m benchmarks` lists them."""
