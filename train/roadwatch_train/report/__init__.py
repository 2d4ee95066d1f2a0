"""report.html and the lines for the terminal, both made from results.json alone."""
