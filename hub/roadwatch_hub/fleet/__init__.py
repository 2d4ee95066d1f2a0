"""The queries and actions on units and incidents, which the pages and the API share."""
