"""Times each command, the Python API and the hub's API, on small and large inputs."""
