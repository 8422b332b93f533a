"""The YAML defaults that the command line and the Python API share."""
