"""The training tasks: the losses and the update step of each network."""
