"""The release that this is."""

VERSION = "0.2.0"
