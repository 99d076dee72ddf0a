"""One decoder for each file format. Each returns a `StoredImage`: what the file declares."""
