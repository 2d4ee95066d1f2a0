"""One run from start to end: the steps in their order, progress, and the folder that holds it."""
