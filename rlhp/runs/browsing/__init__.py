"""Pages for runs from outside them: `ui` and `show_prefs`."""
