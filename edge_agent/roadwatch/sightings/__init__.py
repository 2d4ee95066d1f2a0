"""What is too weak for an alert at one unit, but may add up across a fleet."""
