"""The networks, as `nn.Module` classes that know nothing of datasets or optimizers."""
