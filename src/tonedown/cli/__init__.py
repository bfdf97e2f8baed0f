"""The command line: thin callers of the Python API. Each command imports what it needs, so help is instant."""
