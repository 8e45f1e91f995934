"""Making environments, and everything that knows one in particular."""
