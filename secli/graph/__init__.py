"""A model as plain data: the frame graph, the model file, and where a name leads."""
