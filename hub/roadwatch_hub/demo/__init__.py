"""`roadwatch hub --demo`: a made-up fleet, whose simulated captures go through the real detector."""
