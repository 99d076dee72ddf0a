"""The editing methods that PC-GAN is compared with, and its original generator."""
