"""All that is asked of a language model, and all that is read from its answers."""
