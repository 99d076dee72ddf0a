"""The Edit page: widgets and controllers over `app.services.editor_session`."""
