"""The PyTorch layers that models are made of. Tensors are (batch, time, bands, channels).

Only `conv`, `recurrence` and `frames` touch time, so they own all the state of a stream,
which they keep in a `memory.Memory`.
"""
