"""The Qt interface: the main window, its pages, and the widgets that they share."""
