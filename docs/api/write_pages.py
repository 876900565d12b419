"""Writes the pages of this folder from the public headers. With --check, it only says whether they are current, and
whether they have each public declaration that Clang finds.

It relies on clang-format's layout, and fails on a public declaration that has no `///` comment. A comment covers the
declarations right under it that are overloads or aliases, or that differ only in their rank.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from declarations import LAYERS, PRIVATE_NAMESPACES, public_declarations

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PAGES = {
    "tensors": ("Tensors", "autograd/tensor autograd/create core/shape core/dtype xtensor core/array"),
    "math": (
        "Arithmetic",
        "autograd/math autograd/unary autograd/linear autograd/indexing autograd/resize autograd/distances",
    ),
    "gradients": ("Gradients", "autograd/tape autograd/loops autograd/hooks autograd/gradcheck"),
    "ops": ("Ops of your own", "autograd/op"),
    "functions": ("Network functions", "autograd/activations autograd/conv autograd/norm autograd/losses"),
    "pooling": ("Pooling", "nn/pooling autograd/pooling autograd/pooler core/sizes core/pooling"),
    "modules": ("Modules", "nn/module nn/containers nn/forward nn/compile nn/inspect nn/init nn/average nn/json"),
    "layers": ("Layers", "nn/layers nn/conv nn/norm nn/whiten nn/sound nn/activations"),
    "sequences": ("Sequences", "nn/recurrent nn/attention autograd/attention"),
    "optimizers": (
        "Optimisers and schedules",
        "optim/methods optim/muon optim/optimizer optim/schedules optim/plateau",
    ),
    "data": ("Data", "data/dataset data/loader data/augment data/open data/conventions"),
    "training": ("Training", "nn/fit nn/trials nn/metrics nn/predictor nn/frame nn/pretrained command"),
    "files": ("Files", "autograd/safetensors autograd/files autograd/images autograd/sounds nn/checkpoint"),
    "onnx": ("ONNX and C", "nn/onnx nn/c_export"),
    "runtime": (
        "Runtime",
        "core/error core/arguments core/random core/parallel core/simd core/allocator autograd/profile",
    ),
}
# Overrides, special members and forward declarations, which a comment would only repeat.
PLAIN = re.compile(r"\boverride\b|= (default|delete);|~\w+\(|^(struct|class) \w+;|^using \w+::\w+;")


@dataclass
class Item:
    comment: list[str]
    lines: list[str]
    after_gap: bool
    members: list["Item"] = field(default_factory=list)

    @property
    def code(self) -> str:
        """On one line, without comments and the template head."""
        joined = " ".join(line.split("//")[0].strip() for line in self.lines if not line.strip().startswith("template"))
        return re.sub(r"^requires.*?\) explicit |^requires \S+ |\[\[.*?\]\] ", "", joined).strip()

    @property
    def is_type(self) -> bool:
        return re.match(r"(struct|class) [^;]*\{$", self.code) is not None

    @property
    def name(self) -> str:
        found = re.match(r"(?:struct|enum class|class|using|concept) (\w+)", self.code)
        found = found or re.search(r"(operator(?:\(\)|[^\w(]+)|\w+)(?:\(| =|;|\{)", self.code)
        return found[1] if found else ""

    @property
    def is_data(self) -> bool:
        return re.match(r"[^(={]*[;={]", self.code) is not None and not self.is_type and "operator" not in self.code


def parse(lines: list[str]) -> list[Item]:
    """The declarations and labels of one scope. A type has only its first lines, and the rest as members."""
    items, comment, gap = [], [], True
    rest = iter(lines)
    for line in rest:
        if line.strip().startswith("///"):
            comment.append(line.strip()[4:])
        elif not line.strip() or line.strip().startswith(("//", "#")):
            gap = True
        else:
            item, indent = Item(comment, [line], gap), line[: len(line) - len(line.lstrip())]
            last = r";$" if item.code.startswith("enum") else r"[;{}]$|^(public|protected|private):$"
            while not re.search(last, item.code):
                item.lines.append(next(rest))
            if item.code.endswith("{"):
                body = list(iter(lambda: next(rest), indent + ("};" if item.is_type else "}")))  # noqa: B023
                item.members = public_part(parse(body), item.code) if item.is_type else []
            items.append(item)
            comment, gap = [], False
    return items


def public_part(members: list[Item], head: str) -> list[Item]:
    kept, hidden = [], head.startswith("class")
    for member in members:
        if member.code.endswith(":"):
            hidden = member.code == "private:"
        if not hidden and not member.code.endswith("= delete;"):
            kept.append(member)
    return kept


def public_items(text: str) -> Iterator[tuple[str, Item]]:
    scopes: list[str] = []
    for part in re.split(r"^(namespace \S+ \{|\}  // namespace.*)$", text, flags=re.M):
        if part.startswith("namespace"):
            scopes.append(part.split()[1])
        elif part.startswith("}  // namespace"):
            scopes.pop()
        elif scopes and not PRIVATE_NAMESPACES & set("::".join(scopes).split("::")):
            items = [item for item in parse(part.splitlines()) if not re.match(r"(struct|class) \w+;", item.code)]
            yield from (("::".join(scopes), item) for item in items)


def undocumented(items: list[Item], in_type: bool = False) -> Iterator[str]:
    family = ""
    for item in items:
        stem = re.sub(r"[123]d|_with_indices|(?<=^operator).+", "", item.name).replace("end", "begin")
        stem = "using" if item.code.startswith("using") else stem
        explained = item.comment or "///<" in item.lines[-1] or (stem == family and not item.after_gap)
        if not (explained or PLAIN.search(item.code) or item.code.endswith(":") or (in_type and item.is_data)):
            yield item.code
        # A type's comment covers its constructors.
        members = [member for member in item.members if member.name != item.name]
        yield from undocumented(members, True)
        family = stem


def declaration(item: Item) -> str:
    """Without a function's body."""
    text = "\n".join(item.lines)
    if item.is_type:
        inside = ""
        for member in item.members:
            indent = re.findall("^ *", member.lines[0])[0]
            inside += "\n" * (member.after_gap and inside != "")
            inside += "".join(f"{indent}/// {line}\n" for line in member.comment) + declaration(member) + "\n"
        return f"{text}\n{inside}{re.findall('^ *', text)[0]}}};"
    return re.sub(r"\)((?: const| override| noexcept)*)(?:\s+: .*| \{\s.*| \{\}?)$", r")\1;", text, flags=re.S).replace(
        "inline Tensor", "Tensor"
    )


def with_table_rows(text: str) -> str:
    """With the declarations that the table of elementwise ops gives in place of its include."""
    table = (ROOT / "core/include/tarn/core/unary_table.hpp").read_text()
    rows = re.findall(r"(?m)^((?:///.*\n)*)TARN_UNARY\((\w+),", table)
    declarations = "".join(f"{comment}Tensor {name}(const Tensor& x);\n" for comment, name in rows)
    return text.replace("#include <tarn/core/unary_table.hpp>\n", declarations)


def section(header: str, problems: list[str]) -> str:
    places = (ROOT / layer / f"include/tarn/{header}.hpp" for layer in LAYERS)
    text = with_table_rows(next(filter(Path.exists, places)).read_text())
    text = re.sub(r"(?m)^ *(TARN_DECLARE_SPECIAL_MEMBERS|extern template).*\n", "", text)
    text = re.sub(r"(?ms)^template <class Options>\nOptimizer::.*?^}\n", "", text)  # A member's definition.
    found = list(public_items(text))
    problems += [f"{header}.hpp: no comment on {code}" for code in undocumented([item for _, item in found])]
    intro = [line[3:] for line in text.split("#pragma once")[0].splitlines()]
    groups: list[list[tuple[str, Item]]] = []
    for entry in found:
        groups.append([entry]) if entry[1].comment or not groups else groups[-1].append(entry)
    out = f"\n## `<tarn/{header}.hpp>`\n" + ("\n" + "\n".join(intro) + "\n" if intro else "")
    for group in groups:
        names = dict.fromkeys(f"`{scope}::{item.name}`".replace("tarn::", "") for scope, item in group)
        code = "\n".join(declaration(item) for _, item in group)
        out += f"\n### {', '.join(names)}\n\n" + "\n".join(group[0][1].comment) + f"\n\n```cpp\n{code}\n```\n"
    return out


def missing_from_pages() -> Iterator[str]:
    sections = {}
    for page in HERE.glob("*.md"):
        for header, text in re.findall(r"(?ms)^## `<(.*?)>`$(.*?)(?=^## |\Z)", page.read_text()):
            sections[header] = re.sub(r"//.*", "", "".join(re.findall(r"(?s)```cpp(.*?)```", text)))
    for header, words in public_declarations(ROOT):
        if not re.search(rf"(?<!\w){re.escape(words)}(?!(?<=\w)\w)", sections.get(header, "")):
            yield f"{header}: the pages lack {words}"


def main() -> int:
    problems: list[str] = []
    for page, (title, headers) in PAGES.items():
        text = f"<!-- write_pages.py writes this page from the headers. -->\n# {title}\n"
        text += "".join(section(header, problems) for header in headers.split())
        path = HERE / f"{page}.md"
        if "--check" not in sys.argv:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            problems.append(f"docs/api/{page}.md is out of date; run docs/api/write_pages.py")
    if "--check" in sys.argv:
        problems += missing_from_pages()
    print("\n".join(problems) or "The API reference is current.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
