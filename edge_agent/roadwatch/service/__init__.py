"""Running live on a unit: the loop, its configuration, installation, updates and status."""
