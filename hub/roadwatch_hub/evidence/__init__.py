"""An incident's evidence, which stays on its unit until someone asks for it."""
