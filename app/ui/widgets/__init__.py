"""Widgets, dialogs and the theme, shared by all pages."""
