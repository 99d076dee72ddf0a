"""A simulated rater for annotation sessions."""


def answer_questions(session, question_count):
    """Answer questions in favor of the image whose name sorts first."""
    for _ in range(question_count):
        question = session.select_question()
        *_, left, right = question.image_names
        session.record_answer(question, float(left < right))
