"""Rollouts of signed bundles and declarations: a few units first, then the rest, and back if they fare badly."""
