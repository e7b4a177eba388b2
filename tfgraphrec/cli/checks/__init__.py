"""What a model and its data go through before they are published."""
