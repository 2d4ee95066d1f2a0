"""What guards every route, whether a page or the API."""
