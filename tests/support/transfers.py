"""Runs an `EditTransfer` without a window."""

from app.services.edit_transfer import EditTransfer


def copy_edit(model_set, source, edit_state, path):
    """Copy the edit of the first face of `source` to `path`, and return the `TransferResult`."""
    transfer = EditTransfer(model_set, source, edit_state, 0)
    list(transfer.find_targets([path]))
    return transfer.copy_edit_to_photo(path)
