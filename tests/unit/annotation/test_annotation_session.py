"""Question selection, undo and merging in an annotation session."""

import shutil

import numpy as np
import pytest
from PIL import Image

from app.annotation.acquisition import compute_comparison_gain
from app.annotation.database import COMPARISONS_FILE_NAME
from app.annotation.loading import read_comparisons
from app.annotation.pack_rater import PackRater
from app.annotation.session import AnnotationSession
from app.common.errors import ModelError
from tests.support.annotation import answer_questions


def test_questions_cover_images_evenly_and_continue_after_a_restart(image_directory):
    answer_questions(AnnotationSession(image_directory, "bold", "First"), 15)
    session = AnnotationSession(image_directory, " Bold ", "first")
    answer_questions(session, 25)
    stored = read_comparisons(image_directory / COMPARISONS_FILE_NAME)
    assert session.progress.answer_count == 40
    assert session.progress.target_count == 40
    assert session.progress.rater_answer_count == 40
    assert len({comparison.get_canonical_order()[0] for comparison in stored}) == 40
    _, counts = np.unique([comparison.image_names for comparison in stored], return_counts=True)
    assert set(counts) <= {3, 4, 5}
    assert session.undo_answer().image_names == stored[-1].image_names
    assert read_comparisons(image_directory / COMPARISONS_FILE_NAME) == stored[:-1]


def test_prefetched_question_is_the_one_that_follows(image_directory):
    session = AnnotationSession(image_directory, "bold", "first")
    for _ in range(9):
        question = session.select_question()
        prefetched = session.select_question(pending=question)
        session.record_answer(question, 1.0)
        assert prefetched.image_names == session.select_question().image_names


@pytest.mark.parametrize("images_per_question", [2, 3])
def test_unreadable_images_are_skipped_until_no_question_is_left(
    image_directory, images_per_question
):
    for index in range(3, 20):
        (image_directory / f"{index}.png").write_text("damaged")
    session = AnnotationSession(image_directory, "bold", "first", images_per_question)
    answer_questions(session, 3)
    assert session.select_question() is None
    assert session.progress.unreadable_count == 17


def test_merge_counts_each_answer_once_and_updates_agreement(image_directory, tmp_path):
    other_directory = shutil.copytree(image_directory, tmp_path / "other")
    session = AnnotationSession(image_directory, "bold", "first")
    other_session = AnnotationSession(other_directory, "bold", "=second")
    answer_questions(session, 24)
    answer_questions(other_session, 24)
    csv_path = tmp_path / "second.csv"
    other_session.export_csv(csv_path)
    assert '"\'=second"' in csv_path.read_text("utf-8-sig")
    assert session.merge_files([csv_path]) == 24
    assert session.merge_files([csv_path, other_directory / COMPARISONS_FILE_NAME]) == 0
    assert session.progress.agreement.shared_question_count >= 3
    assert session.progress.agreement.observed_agreement == 1


def test_merging_a_file_without_times_again_adds_nothing(image_directory, tmp_path):
    path = tmp_path / "other.csv"
    path.write_text("a,b,winner\n0.png,1.png,a\n2.png,3.png,b\n")
    session = AnnotationSession(image_directory, "bold", "first")
    assert session.merge_files([path]) == 2
    assert session.merge_files([path]) == 0
    assert session.progress.answer_count == 2


def test_triplet_export_writes_the_chosen_image_as_positive(image_directory, tmp_path):
    session = AnnotationSession(image_directory, "shapes", "first", 3)
    answer_questions(session, 9)
    session.record_answer(session.select_question(), 0.5)
    path = tmp_path / "triplets.csv"
    assert session.export_csv(path) == 9
    for _, positive, negative in (triplet.image_names for triplet in read_comparisons(path)):
        assert positive < negative


def test_close_and_uncertain_pair_has_the_highest_information_gain():
    close, distant, certain = compute_comparison_gain(np.array([0, 9, 0]), np.array([4, 4, 0.01]))
    assert close > 10 * max(distant, certain)


def test_rating_function_pairs_images_with_close_ratings(tmp_path):
    for index, brightness in enumerate([0, 1, 200, 201]):
        Image.new("L", (8, 8), brightness).save(tmp_path / f"{index}.png")
    for rater in "abcdef":
        session = AnnotationSession(tmp_path, "bright", rater, 2, lambda image: (image.mean(), 2))
        image_names = set(session.select_question().image_names)
        assert image_names in ({"0.png", "1.png"}, {"2.png", "3.png"})


def test_model_error_is_not_mistaken_for_an_unreadable_image(image_directory):
    def raise_model_error(image):
        raise ModelError("rating.onnx is damaged")

    session = AnnotationSession(image_directory, "bold", "first", 2, raise_model_error)
    with pytest.raises(ModelError):
        session.select_question()


@pytest.mark.slow
def test_pack_rater_rates_a_face_and_returns_nan_without_one(model_set, collins_image):
    rate_image = PackRater(model_set.packs["age"].directory)
    mean, variance = rate_image(np.array(collins_image))
    assert np.isfinite(mean)
    assert variance > 0
    assert np.isnan(rate_image(np.zeros((64, 64, 3), np.uint8))).all()
