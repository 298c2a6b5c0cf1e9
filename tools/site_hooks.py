"""MkDocs hooks that bring the files beside docs/ into the site, so that links work there too."""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parent.parent


def on_files(files, config):
    for path in (*ROOT.glob("[A-Z]*.md"), *ROOT.glob("examples/*.py")):
        place = "index.md" if path.name == "README.md" else path.relative_to(ROOT).as_posix()
        files.append(File.generated(config, place, abs_src_path=str(path)))


def on_page_markdown(markdown, **_):
    return markdown.replace("](../README.md", "](index.md").replace("](docs/", "](").replace("](../", "](")
