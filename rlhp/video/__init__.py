"""Clips: from footage to frames, from frames to MP4, and onto a screen."""
