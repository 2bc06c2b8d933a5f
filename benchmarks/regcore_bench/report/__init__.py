"""A suite's results as tables and figures: in the terminal, and as Markdown, CSV, JSON and a page."""
