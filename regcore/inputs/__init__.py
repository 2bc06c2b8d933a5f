"""From what the user gave to a checked series with its labels."""
