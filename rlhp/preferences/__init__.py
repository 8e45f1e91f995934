"""The preference process: keeps segments, picks pairs, asks a teacher, and stores the answers."""
