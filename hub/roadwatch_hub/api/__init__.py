"""The core's part of the API. Each route is a thin call of what the pages call too."""
