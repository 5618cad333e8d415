"""The lessons' questions for an exam: a bank for Moodle or Canvas, or a quiz to print."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from inflight.course.model import Course, Lesson
from inflight.course.quiz import Question
from inflight.site import pages, prose
from inflight.trace import disk

_GENERATOR = "In Flight questions"
Questions = list[tuple[Lesson, Question]]


def export(course: Course, out: Path, lessons: Sequence[str], predictions: bool) -> tuple[int, list[Path]]:
    """Returns how many questions were written, and where. No `lessons` means all."""
    chosen = course.lessons_called(lessons)
    questions = [
        (lesson, question)
        for lesson in chosen
        for question in course.questions[lesson.name]
        if predictions or question.kind == "review"
    ]
    match out.suffix.lower():
        case ".xml":
            files = {out: _for_moodle(questions)}
        case ".zip":
            files = {out: _for_canvas(questions)}
        case ".html":
            files = {
                out: _printed(questions, False),
                out.with_stem(f"{out.stem}-key"): _printed(questions, True),
            }
        case _:
            raise disk.wrong_suffix(out, "end it in .xml for Moodle, .zip for Canvas or .html to print")
    for path in files:
        disk.require_replaceable(path, _is_ours)
    for path, content in files.items():
        disk.write(path, content)
    return len(questions), list(files)


def _for_moodle(questions: Questions) -> bytes:
    def text(parent: Element, tag: str, content: str, **attributes: str) -> Element:
        SubElement(element := SubElement(parent, tag, attributes), "text").text = content
        return element

    quiz, previous = Element("quiz"), None
    for lesson, question in questions:
        if lesson is not previous:
            category = f"$course$/{_GENERATOR}/{lesson.title.replace('/', '//')}"
            text(SubElement(quiz, "question", type="category"), "category", category)
        item, previous = SubElement(quiz, "question", type="multichoice"), lesson
        text(item, "name", question.id)
        text(item, "questiontext", prose.as_text(question.prompt), format="html")
        settings = {
            "idnumber": question.id,
            "single": "true",
            "shuffleanswers": "true",
            "answernumbering": "ABCD",
        }
        for tag, value in settings.items():
            SubElement(item, tag).text = value
        for choice in question.choices:
            answer = text(
                item, "answer", prose.as_text(choice.text), fraction=str(100 * choice.right), format="html"
            )
            text(answer, "feedback", prose.as_text(choice.why), format="html")
    return bytes(tostring(quiz, encoding="utf-8", xml_declaration=True))


def _for_canvas(questions: Questions) -> bytes:
    from text2qti.config import Config
    from text2qti.qti import QTI
    from text2qti.quiz import Quiz

    def field(start: str, markdown: str) -> str:
        """As HTML on one line, in which text2qti finds no formula, comment or markup of its own."""
        html = prose.as_text(markdown).strip().translate({ord(c): f"&#{ord(c)};" for c in "\n$\\`"})
        return f"{start} <div>{html}</div>"

    lines = [f"Quiz title: {_GENERATOR}", "Shuffle answers: true"]
    for number, (_, question) in enumerate(questions, 1):
        lines += ["", f"Title: {question.id}", field(f"{number}.", question.prompt)]
        for letter, choice in question.lettered.items():
            lines += [field(f"{'*' * choice.right}{letter})", choice.text), field("...", choice.why)]
    return bytes(QTI(Quiz("\n".join(lines), config=Config())).zip_bytes())


def _printed(questions: Questions, is_key: bool) -> bytes:
    return pages.render("quiz.html", questions=questions, is_key=is_key, generator=_GENERATOR).encode()


def _is_ours(content: bytes) -> bool:
    if zipfile.is_zipfile(io.BytesIO(content)):
        archive = zipfile.ZipFile(io.BytesIO(content))
        content = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("_meta.xml"))
    return _GENERATOR.encode() in content
