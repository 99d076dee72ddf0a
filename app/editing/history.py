"""The undo and redo stacks."""

from collections.abc import Hashable

from app.editing.state import EditState

MAX_UNDO_STEPS = 500


class History:
    """The current `state`, with the earlier and undone states. Each stack's top is its end."""

    def __init__(self, state: EditState) -> None:
        self.state = state
        self.undo_stack: list[EditState] = []
        self.redo_stack: list[EditState] = []
        self._gesture: Hashable = None

    def record_state(self, state: EditState, gesture: Hashable = None) -> None:
        """Make `state` current. Consecutive states with an equal `gesture` are one undo step."""
        if state == self.state:
            return
        if gesture is None or gesture != self._gesture:
            self.undo_stack = [*self.undo_stack, self.state][-MAX_UNDO_STEPS:]
        self.state = state
        self.redo_stack = []
        self._gesture = gesture

    def end_gesture(self) -> None:
        """Make the next recorded state a new undo step."""
        self._gesture = None

    def undo(self) -> None:
        """Restore the previous state, if there is one."""
        self._restore_state(self.undo_stack, self.redo_stack)

    def redo(self) -> None:
        """Restore the last undone state, if there is one."""
        self._restore_state(self.redo_stack, self.undo_stack)

    def _restore_state(self, source: list[EditState], destination: list[EditState]) -> None:
        if source:
            destination.append(self.state)
            self.state = source.pop()
            self.end_gesture()
