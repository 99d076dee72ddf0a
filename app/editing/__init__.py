"""The state of an edit and the rules that apply to it. Nothing here writes an image."""
