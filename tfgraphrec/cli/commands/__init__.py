"""What the command line does. A command is the `run(options)` of the module with its name.

No module here imports TensorFlow as it loads, so that a mistake in a file is reported at once.
"""
