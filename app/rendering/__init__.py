"""Application of edit fields to pixels. Nothing here runs a model or reads a document."""
