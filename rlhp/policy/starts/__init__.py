"""Starting from the user's own policy, demonstrations or recorded episodes."""
