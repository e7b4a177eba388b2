"""The zoo: an export of each model, and what TF Serving needs to serve them."""
