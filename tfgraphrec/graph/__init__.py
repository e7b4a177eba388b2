"""The GraphTensors that models read: their schema, how they are built, and samples of them."""
