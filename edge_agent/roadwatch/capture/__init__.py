"""Where frames come from: capture files and the live ring."""
