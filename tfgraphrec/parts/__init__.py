"""What recipes are made of. A part is one Keras layer with one idea."""
