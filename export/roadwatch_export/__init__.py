"""From fitted models to a verified bundle."""
