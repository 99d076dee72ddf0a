"""The window, the command line and Python give the same files and errors for the same request."""

import hashlib
import shutil
from typing import NamedTuple

import pytest

import facedial
from app.editing.detection import open_and_detect_faces
from app.editing.request import EditRequest
from app.services.stored_edits import store_edit
from tests.support.exports import has_location, save_with_location
from tests.support.gui_driver import Button

TARGET_AGE = 60
PHOTO = "photo.jpg"
SIDECAR = "photo.jpg.facedial"
BACKUP_FILES = (f"{PHOTO}.facedial.original", f".{PHOTO}.facedial.saves")
BLOCKING_FILE = "file"


class Case(NamedTuple):
    output_name: str
    has_sidecar: bool  # whether the photo starts with a sidecar that holds the requested edit
    expected_names: set[str]
    expected_error: str = ""


class Outcome(NamedTuple):
    hashes_by_name: dict[str, str]
    error: str


CASES = {
    "new file": Case("out.png", True, {PHOTO, SIDECAR, "out.png"}),
    "new directory": Case("a/b/out.jpg", True, {PHOTO, SIDECAR, "a/b/out.jpg"}),
    "in place with a sidecar": Case(PHOTO, True, {PHOTO, *BACKUP_FILES}),
    "in place without a sidecar": Case(PHOTO, False, {PHOTO, *BACKUP_FILES}),
    "directory is a file": Case(f"{BLOCKING_FILE}/out.jpg", True, {PHOTO, SIDECAR}, BLOCKING_FILE),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_interfaces_agree(case, driver, run_cli, model_set, collins_image, tmp_path):
    template_directory = tmp_path / "template"
    template_directory.mkdir()
    (template_directory / BLOCKING_FILE).touch()
    template_path = save_with_location(collins_image, template_directory / PHOTO)
    if case.has_sidecar:
        document = open_and_detect_faces(model_set, template_path, quick=True)
        request = EditRequest(targets={"age": TARGET_AGE})
        store_edit(document, request.resolve_edit_state(document, 1))
    directory = tmp_path / "photos"
    photo_path = directory / PHOTO
    output_path = directory / case.output_name
    is_in_place = output_path == photo_path

    def save_with_python():
        try:
            facedial.edit(photo_path, output_path, to={"age": TARGET_AGE}, overwrite=is_in_place)
        except facedial.FacedialError as error:
            return str(error)
        return ""

    def save_with_command(command, *options):
        if is_in_place:
            options = (*options, "--overwrite")
        result = run_cli(command, photo_path, "-o", output_path, *options)
        assert result.exit_code == (1 if result.stderr else 0)
        return result.stderr.removesuffix("\n")

    def save_with_window():
        driver.open_paths(photo_path)
        if not case.has_sidecar:
            driver.type_text(driver.cards["age"].target_box, str(TARGET_AGE))
        driver.stub_message_box(Button.Yes)
        driver.save_as(output_path)
        return "\n".join(error.message for error in driver.errors)

    def observe_save(save, *arguments):
        """Run `save` on a fresh copy at the same path, so that messages are comparable."""
        shutil.rmtree(directory, ignore_errors=True)
        shutil.copytree(template_directory, directory)
        error = save(*arguments)
        hashes_by_name = {
            path.relative_to(directory).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in directory.rglob("*")
            if path.is_file() and path.name != BLOCKING_FILE
        }
        return Outcome(hashes_by_name, error)

    expected = observe_save(save_with_python)
    assert expected.hashes_by_name.keys() == case.expected_names
    if case.expected_error:
        assert str(directory / case.expected_error) in expected.error
    else:
        assert expected.error == ""
        assert output_path.read_bytes() != template_path.read_bytes()
        assert has_location(output_path) == is_in_place

    assert observe_save(save_with_command, "edit", f"--to=age={TARGET_AGE}") == expected
    if case.has_sidecar:
        assert observe_save(save_with_command, "export") == expected
    assert observe_save(save_with_window) == expected
