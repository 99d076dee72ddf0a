"""Datasets, their disk caches, and the sampling and augmentation of training batches."""
