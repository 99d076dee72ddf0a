"""Accuracy of the shipped models on data that they were not trained on."""
