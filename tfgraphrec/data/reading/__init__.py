"""From tables to events, ids, features and links."""
