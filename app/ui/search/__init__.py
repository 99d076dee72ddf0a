"""The Search page, and the window in which a participant takes a study."""
