"""The monthly report: coverage, incidents and the time taken to acknowledge them."""
