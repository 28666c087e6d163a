"""javac's own parser, as the judge of a method."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

# Reads methods with a NUL after each, and prints whether each parses as the one member of a class.
_JUDGE = r"""
import com.sun.source.tree.*;
import com.sun.source.util.JavacTask;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import javax.tools.*;

class Judge {
    public static void main(String[] arguments) throws Exception {
        String[] methods = new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\0", -1);
        JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = compiler.getStandardFileManager(null, null, null);
        for (String method : List.of(methods).subList(0, methods.length - 1)) {
            var source = new SimpleJavaFileObject(URI.create("string:///Sample.java"), JavaFileObject.Kind.SOURCE) {
                @Override public CharSequence getCharContent(boolean lenient) {
                    return "class Sample {\n" + method + "\n}";
                }
            };
            var found = new DiagnosticCollector<JavaFileObject>();
            var task = (JavacTask) compiler.getTask(null, files, found, List.of("-proc:none"), null, List.of(source));
            var types = task.parse().iterator().next().getTypeDecls();
            System.out.println(found.getDiagnostics().stream().noneMatch(d -> d.getKind() == Diagnostic.Kind.ERROR)
                && types.size() == 1 && types.get(0) instanceof ClassTree type && type.getMembers().size() == 1
                && type.getMembers().get(0) instanceof MethodTree member && member.getBody() != null);
        }
    }
}
"""


def parses(methods: Sequence[str]) -> list[bool]:
    """Whether each text is one method with a body. Needs `java` from a JDK of version 17 or later."""
    with tempfile.TemporaryDirectory() as folder:
        (judge := Path(folder) / "Judge.java").write_text(_JUDGE, "ascii")
        texts = "".join(f"{method}\0" for method in methods).encode()
        verdicts = subprocess.run(["java", judge], input=texts, stdout=subprocess.PIPE, check=True).stdout.split()
    return [verdict == b"true" for verdict in verdicts]
