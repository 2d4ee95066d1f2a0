"""Campaigns: what several units saw of one attacker, of one prefix, or at one moment."""
