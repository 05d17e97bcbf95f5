"""The arrays that the kernels of every search work on."""
