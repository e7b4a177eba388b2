"""The TensorFlow functions that answer requests, in Python and in the export alike."""
