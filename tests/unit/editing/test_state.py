"""Edit states and their history."""

from app.editing.history import MAX_UNDO_STEPS, History
from app.editing.state import FULL_IMAGE_REGION, EditState, SliderState, sort_region_ids
from app.rendering.fields import Strengths


def create_state(target):
    return EditState({0: {"age": SliderState(30, target)}})


def test_drag_is_one_undo_step():
    history = History(EditState())
    history.record_state(create_state(40), "drag")
    history.record_state(create_state(50), "drag")
    history.end_gesture()
    history.record_state(create_state(60), "drag")
    states = []
    for restore_state in (history.undo, history.undo, history.undo, history.redo):
        restore_state()
        states.append(history.state)
    assert states == [create_state(50), EditState(), EditState(), create_state(50)]


def test_undo_stack_drops_oldest_state():
    history = History(create_state(0))
    for target in range(1, MAX_UNDO_STEPS + 2):
        history.record_state(create_state(target))
    assert len(history.undo_stack) == MAX_UNDO_STEPS
    assert history.undo_stack[0] == create_state(1)


def test_reset_region_gives_empty_state():
    state = create_state(40).replace_strengths(0, Strengths(tone=0.5))
    assert state.reset_region(0) == EditState()


def test_replace_start_keeps_target_only_if_moved():
    assert SliderState(30, 50).replace_start(35) == SliderState(35, 50)
    assert SliderState(30, 30).replace_start(35) == SliderState(35, 35)


def test_full_image_is_rendered_before_faces():
    assert sort_region_ids([10, FULL_IMAGE_REGION, 2]) == [FULL_IMAGE_REGION, 2, 10]
