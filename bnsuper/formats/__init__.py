"""Private: files. Each format reads and writes a `Description`."""
