"""The public declarations of the headers as Clang sees them, to check the pages by other means than write them."""

import json
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PRIVATE_NAMESPACES = {"core", "detail", "graph", "onnx", "ops"}
LAYERS = ("core", "autograd", "nn", "nn/extras")
HEADERS = ("tarn", "command", "xtensor")
TEMPLATES = {"ClassTemplateDecl", "FunctionTemplateDecl", "TypeAliasTemplateDecl", "VarTemplateDecl"}
TYPES = {"CXXRecordDecl", "EnumDecl", "ClassTemplateSpecializationDecl", "ClassTemplatePartialSpecializationDecl"}
Node = dict[str, Any]


def syntax_trees(root: Path) -> Iterator[Node]:
    """Each `namespace tarn` of the headers."""
    command = ["clang++-14", "-std=c++20", "-fsyntax-only", "-Xclang", "-ast-dump=json", "-Xclang"]
    command += ["-ast-dump-filter=tarn", *(f"-I{root / layer}/include" for layer in LAYERS), "-xc++", "-"]
    program = "".join(f"#include <tarn/{header}.hpp>\n" for header in HEADERS)
    dump = subprocess.check_output(command, input=program, text=True)
    file = ""

    def with_file(node: Node) -> Node:
        """Clang names a location's file only where it differs from the one before."""
        nonlocal file
        if "offset" in node:
            file = node.setdefault("file", file)
        return node

    for tree in re.split(r"(?m)^(?=\{)", dump)[1:]:
        node = json.loads(tree, object_hook=with_file)
        if node["kind"] == "NamespaceDecl":
            yield node


def public_nodes(scope: Node) -> Iterator[Node]:
    hidden = scope.get("tagUsed") == "class"
    for node in scope.get("inner", []):
        if node["kind"] == "AccessSpecDecl":
            hidden = node["access"] == "private"
        if node["kind"] == "FriendDecl":
            node = node.get("inner", [node])[0] | {"parentDeclContextId": None}
        if node["kind"] in TEMPLATES:  # Its parameters come first, and its instances after it.
            node = next(inner for inner in node["inner"] if "Parm" not in inner["kind"])
        is_left_out = node.get("isImplicit") or node.get("explicitlyDeleted") or node.get("parentDeclContextId")
        if hidden or is_left_out or "name" not in node or "loc" not in node or "Parm" in node["kind"]:
            continue
        if node["kind"] == "NamespaceDecl":
            if node["name"] not in PRIVATE_NAMESPACES:
                yield from public_nodes(node)
        elif node["kind"] not in TYPES:
            yield node
        elif "inner" in node:
            yield node
            yield from public_nodes(node)


def public_declarations(root: Path) -> Iterator[tuple[str, str]]:
    """Each one's header, and its words from its name to the end of that line, which tell overloads apart."""
    for tree in syntax_trees(root):
        for node in public_nodes(tree):
            place = node["loc"].get("expansionLoc", node["loc"])
            line = Path(place["file"]).read_bytes()[place["offset"] :].partition(b"\n")[0].decode()
            header = place["file"].rpartition("/include/")[2]
            if line.startswith("TARN_UNARY"):
                yield "tarn/autograd/unary.hpp", node["name"] + "("
            elif not line.startswith("TARN_DECLARE_SPECIAL_MEMBERS"):
                yield header, re.split(r" \{| : |;| *//", line)[0]
