"""The exports, read back by the elements that Moodle's and Canvas's importers read."""

import html
import io
import zipfile
from xml.etree import ElementTree

import pytest
from support.submissions import COURSE
from support.web_pages import Page

from inflight.course.quiz import Option, Question
from inflight.errors import InflightError
from inflight.site import prose
from inflight.site.question_banks import export

AWKWARD = Question(
    "awkward",
    "review",
    "Is $1 < $2 & `a[0] <b>`, or \\num{3}?\n\n```python\n% x\n1. y = '$z$'\n```",
    (Option("*a) no", "... ]]> 100%"), Option("`<script>` $x$", "Yes ~ = {} #", right=True)),
)


@pytest.fixture
def questions(monkeypatch):
    first = next(iter(COURSE.questions))
    monkeypatch.setitem(COURSE.questions, first, (*COURSE.questions[first], AWKWARD))
    return [question for each in COURSE.questions.values() for question in each]


def words(markup):
    return Page(markup).text.split()


def as_written(question):
    def shown(markdown):
        return words(prose.as_text(markdown))

    return (
        question.id,
        shown(question.prompt),
        [(shown(c.text), c.right, shown(c.why)) for c in question.choices],
    )


def test_moodle_gets_every_question_with_its_answer_and_reasons(tmp_path, questions):
    export(COURSE, tmp_path / "bank.xml", (), predictions=True)
    quiz = ElementTree.parse(tmp_path / "bank.xml").getroot()
    found = [
        (
            item.findtext("name/text"),
            words(item.findtext("questiontext/text")),
            [
                (
                    words(a.findtext("text")),
                    {"0": False, "100": True}[a.get("fraction")],
                    words(a.findtext("feedback/text")),
                )
                for a in item.findall("answer")
            ],
        )
        for item in quiz.findall("question[@type='multichoice']")
    ]
    assert quiz.tag == "quiz" and found == list(map(as_written, questions))
    assert len(quiz.findall("question[@type='category']/category/text")) == len(COURSE.lessons)


def test_canvas_gets_every_question_with_its_answer_and_reasons(tmp_path, questions):
    export(COURSE, tmp_path / "bank.zip", (), predictions=True)
    archive = zipfile.ZipFile(io.BytesIO((tmp_path / "bank.zip").read_bytes()))
    manifest = ElementTree.fromstring(archive.read("imsmanifest.xml"))
    file = manifest.find(".//{*}resource[@type='imsqti_xmlv1p2']/{*}file").get("href")
    found = []
    for item in ElementTree.fromstring(archive.read(file)).iterfind(".//{*}item"):
        (right,) = item.findall(".//{*}setvar/..//{*}varequal")
        choices = [
            (
                words(label.findtext(".//{*}mattext")),
                label.get("ident") == right.text,
                words(item.findtext(f".//{{*}}itemfeedback[@ident='{label.get('ident')}_fb']//{{*}}mattext")),
            )
            for label in item.iterfind(".//{*}response_label")
        ]
        found.append(
            (item.get("title"), words(item.findtext("{*}presentation/{*}material/{*}mattext")), choices)
        )
    assert found == list(map(as_written, questions))


def test_the_printed_quiz_has_the_reviews_and_only_its_key_the_answers(tmp_path):
    reviews = [question for question in COURSE.questions["03_streams"] if question.kind == "review"]
    number, paths = export(COURSE, tmp_path / "quiz.html", ["3", "03"], predictions=False)
    quiz, key = (Page(path.read_text(encoding="utf-8")) for path in paths)
    assert number == len(reviews)
    assert quiz.values("li", "data-question") == key.values("li", "data-question") == [q.id for q in reviews]
    for choice in (choice for question in reviews for choice in question.choices):
        why = html.unescape(Page(prose.as_phrase(choice.why)).text)
        assert why in key.text and why not in quiz.text


@pytest.mark.parametrize("name", ["bank.xml", "bank.zip", "bank.html"])
def test_only_an_earlier_export_is_replaced(tmp_path, name):
    assert export(COURSE, tmp_path / name, ["1"], False) == export(COURSE, tmp_path / name, ["1"], False)
    (tmp_path / name).write_text("Mine")
    with pytest.raises(InflightError):
        export(COURSE, tmp_path / name, ["1"], False)
    assert (tmp_path / name).read_text() == "Mine"
