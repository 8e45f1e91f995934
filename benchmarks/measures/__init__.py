"""Each measure takes a row, a seed and a folder for its runs, and gives figures by name."""
