import zipfile

import pytest
import tree_sitter
import tree_sitter_java
from hypothesis import given
from hypothesis import strategies as st

from olai.corpus import packaged
from olai.corpus.readers.java import clean
from olai.schemas.corpus import Java
from tests.corpus.samples import as_zip, java_files

SOURCE = '''\
/* A licence.
 * package not.this; */
package a . b;  // trailing

class A {
    /** One line. */
    String s = "// kept /* too */ \\" //";   
    char c = '"', d = '\\''; /* gone */ int/**/e;
    /* before */ String t = """
        // kept  

        \\""" /* kept */
        """;
    void f(/* none */) { g(1 /* one */, 2); }
}
'''  # noqa: W291
CLEANED = '''\
package a . b;
class A {
    String s = "// kept /* too */ \\" //";
    char c = '"', d = '\\''; int e;
    String t = """
        // kept  

        \\""" /* kept */
        """;
    void f() { g(1 , 2); }
}
'''  # noqa: W291
PARSER = tree_sitter.Parser(tree_sitter.Language(tree_sitter_java.language()))


def cleaned(source, **settings):
    return clean(source, "A.java", Java(kind="java", **settings))


def tokens(source):
    """What a parser sees, apart from comments."""
    found, nodes = [], [PARSER.parse(source.encode()).root_node]
    while nodes:
        node = nodes.pop()
        nodes.extend(node.children)
        if not node.children and not node.type.endswith("comment"):
            found.append(node.text)
    return found


def test_comments_and_blank_lines_go_while_literals_and_layout_stay():
    assert (cleaned(SOURCE).text, cleaned(SOURCE).label) == (CLEANED, "a.b")


def test_comments_and_blank_lines_can_be_kept():
    assert cleaned(SOURCE, blank_lines=True).text == CLEANED.replace("b;\n", "b;\n\n")
    assert cleaned(SOURCE, comments=True, blank_lines=True).text == SOURCE.replace('";   \n', '";\n')


GAPS = st.sampled_from([" ", "\n", "/**/", '/* " */', "/***/", "/*/ */", "// ' /*\n", "/* a\n b */", " /**/ /**/ "])
VALUES = st.sampled_from(['"//"', '"/*"', '"\\\\"', "'\"'", "'\\''", '""', '"""\n//\n\n"" "\n"""', "a", "'/'"])


@given(st.lists(st.tuples(GAPS, VALUES, GAPS, st.sampled_from(["+", "/ ", "*"])), max_size=6))
def test_a_parser_sees_the_same_tokens_afterwards(terms):
    source = f"class A {{ int/**/x = {''.join(map(''.join, terms))} 1; }}"
    assert tokens(cleaned(source).text) == tokens(source)
    assert "comment" not in str(PARSER.parse(cleaned(source).text.encode()).root_node)


def test_a_parser_sees_the_same_tokens_in_a_real_project(corpora):
    with zipfile.ZipFile(corpora / "java/commons-lang3.zip") as archive:
        for name in (name for name in archive.namelist() if name.endswith(".java")):
            source = archive.read(name).decode()
            assert tokens(cleaned(source).text) == tokens(source), name


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("class A {\n/* cut", "line 2 never ends"),
        ('class A {\n\nString s = "cut', "line 3 never ends"),
        ("class A {\nvoid f() {\n", "line 2, the braces are off by 2"),
        ("Dear reader.", "no Java declaration"),
    ],
)
def test_a_broken_file_is_refused_alone_and_counted_in_a_project(read, refused, save, source, cause):
    assert cause in refused("java", save("A.java", source))
    result = read("java", save("p.zip", as_zip({**java_files(), "A.java": source})))
    assert (len(result.texts), list(result.manifest.first_dropped.values())) == (12, ["p.zip/A.java"])


def test_the_jdk_is_found_through_java_home(read, save, monkeypatch):
    archive = save("jdk/lib/src.zip", as_zip({**java_files(), "src/ab/D.java": "class D {}"}))
    monkeypatch.setenv("JAVA_HOME", str(archive.parent.parent))
    assert len(read("java", "jdk:").texts) == 13
    assert read("java", "jdk:src/a").columns["label"] == ["a.b"] * 12


def test_with_no_jdk_the_message_says_how_to_get_one(refused, monkeypatch):
    monkeypatch.setenv("JAVA_HOME", "")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(packaged, "_JDK_HOMES", ())
    assert "apt install" in refused("java", "jdk:")
