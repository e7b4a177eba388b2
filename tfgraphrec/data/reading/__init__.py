"""From files and DataFrames, as people save them, to checked arrays."""
