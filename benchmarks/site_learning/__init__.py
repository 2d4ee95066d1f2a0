"""What a unit learns by itself: how quiet it is, what it finds, and what it costs."""
