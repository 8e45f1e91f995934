"""The release that this is."""

VERSION = "0.5.0"
