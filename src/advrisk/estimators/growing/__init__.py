"""Growing trees on rows that are boxes."""
