"""Teach a reinforcement-learning agent from preferences between clips.

The commands are the public interface. Every module of this package is internal.
"""

__version__ = "0.1.0"
