"""The hub: one place to see, judge and update a fleet of units."""
