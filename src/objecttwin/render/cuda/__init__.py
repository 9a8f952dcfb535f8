"""The `cuda` back end: our own kernels, which give the CPU's bits. docs/gpu.md describes them."""
