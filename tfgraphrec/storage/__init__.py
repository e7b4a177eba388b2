"""What is written to disk: the saved format, its migrations, and writes that are all or nothing."""
