"""Writes trained networks as packs: ONNX files, a manifest and a model card."""
