"""The pages. Each calls the same queries and actions as the API does, and fills a template in."""
