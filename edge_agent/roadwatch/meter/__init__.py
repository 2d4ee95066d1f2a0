"""From frames to feature rows. Nothing here opens a file or reads a clock."""
