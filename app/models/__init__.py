"""Model packs, their manifests, and their execution with ONNX Runtime."""
