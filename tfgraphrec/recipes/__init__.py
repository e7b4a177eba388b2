"""What a model is to be, without TensorFlow: settings, rules on the data's shape, and needs."""
