"""Qt infrastructure without widgets: task queues, notifications and preferences."""
