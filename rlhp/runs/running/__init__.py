"""Running a `Job` to its end."""
