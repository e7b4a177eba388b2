"""What `fit` does: which rows it holds out, and how it trains the parts and the blend."""
